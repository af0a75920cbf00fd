#include "mpi/Collectives.h"

#include "mpi/Transfers.h"

#include <ceria/mpi/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <vector>

namespace ceria::mpi::detail {

namespace {

constexpr std::uint64_t nobody = INT64_MAX;

/// Of values up to `nobody`. They travel as signed ones, since MPICH 4.0.2 compares unsigned types as if they were.
std::uint64_t least(Exchange& exchange, std::uint64_t own) {
    exchange.complete([&](MPI_Comm comm, MPI_Request* request) {
        MPI_Iallreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, MPI_MIN, comm, request);
    });
    return own;
}

/// Returns the root's, as a string or a vector.
template <class Container>
Container from_root(Exchange& exchange, Container own, int root) {
    std::uint64_t size = own.size();
    broadcast(exchange, std::as_writable_bytes(std::span(&size, 1)), root);
    own.resize(size);
    broadcast(exchange, std::as_writable_bytes(std::span(own)), root);
    return own;
}

std::string describe(const Journal::Entry& entry) {
    using Call = Journal::Call;
    if (entry.call == Call::end) return "the end of its Cluster";
    constexpr std::array names{"allocate", "a task", "drop_copies", "scatter", "gather", "all_gather", "wait_all"};
    return fmt::format("{} ({}:{})", names.at(static_cast<std::size_t>(entry.call)),
                       std::filesystem::path(entry.place.file).filename().string(), entry.place.line);
}

/// The more an error says about the cause, the lower its number.
std::uint64_t remoteness(const TaskFailure& failure) {
    try {
        std::rethrow_exception(failure.error);
    } catch (const Unsent&) {
        return 3;
    } catch (const Relayed&) {
        return 2;
    } catch (const Skipped&) {
        return 1;
    } catch (...) {
        return 0;
    }
}

} // namespace

void broadcast(Exchange& exchange, std::span<std::byte> bytes, int root) {
    constexpr std::size_t most = std::size_t{1} << 30;
    for (std::size_t first = 0; first < bytes.size(); first += most) {
        const auto count = static_cast<int>(std::min(most, bytes.size() - first));
        exchange.complete([&](MPI_Comm comm, MPI_Request* request) {
            MPI_Ibcast(&bytes[first], count, MPI_BYTE, root, comm, request);
        });
    }
}

std::optional<bool> all_have(Exchange& exchange, std::uint64_t digest, Exchange::Clock::time_point deadline) {
    auto bits = std::make_unique<std::array<std::uint64_t, 2>>(std::array{digest, ~digest});
    const auto start = [&](MPI_Comm comm, MPI_Request* request) {
        MPI_Iallreduce(MPI_IN_PLACE, bits->data(), 2, MPI_UINT64_T, MPI_BOR, comm, request);
    };
    if (exchange.complete(start, deadline)) return (bits->front() & bits->back()) == 0;
    static_cast<void>(bits.release()); // MPI may yet write to it.
    return std::nullopt;
}

std::string explain_mismatch(Exchange& exchange, const Journal& journal) {
    const std::vector<Journal::Entry>& entries = journal.entries();
    std::vector<std::uint64_t> own(entries.size());
    std::ranges::transform(entries, own.begin(), &Journal::Entry::digest);
    const std::vector<std::uint64_t> first = from_root(exchange, own, 0);

    // A list that is not full ends with a wait, so it is never just the start of another.
    const std::uint64_t agreed = std::ranges::mismatch(own, first).in1 - own.begin();
    const std::uint64_t found =
        least(exchange, agreed < std::min(own.size(), first.size()) ? agreed << 32 | exchange.rank() : nobody);
    const std::string lead = "the ranks did not make the same calls";
    if (found == nobody) {
        return fmt::format("{}: they differ after the first {} since they last waited", lead, Journal::most_entries);
    }
    const std::uint64_t index = found >> 32;
    const auto other = static_cast<int>(found & UINT32_MAX);
    const std::string here = describe(entries[index]);
    const std::string on_first = from_root(exchange, here, 0);
    const std::string on_other = from_root(exchange, here, other);
    const std::string how = on_first == on_other
                                ? fmt::format("{}, with other arguments on rank {} than on rank 0", on_first, other)
                                : fmt::format("{} on rank 0, but {} on rank {}", on_first, on_other, other);
    return fmt::format("{}: call {} since they last waited is {}", lead, index + 1, how);
}

void throw_first_failure(Exchange& exchange, std::span<const TaskFailure> failures) {
    const auto own = std::ranges::min_element(failures, {}, remoteness);
    const std::uint64_t found = least(exchange, failures.empty() ? nobody : remoteness(*own) << 32 | exchange.rank());
    if (found == nobody) return;
    const auto rank = static_cast<int>(found & UINT32_MAX);
    if (rank != exchange.rank()) throw RankError(from_root(exchange, std::string(), rank), rank, nullptr);

    // Ceria's own messages already start with a task.
    const std::string task = own->message.starts_with("task ") ? "" : own->task + ": ";
    throw RankError(from_root(exchange, fmt::format("rank {}: {}{}", rank, task, own->message), rank), rank,
                    own->error);
}

} // namespace ceria::mpi::detail

#include "mpi/Transfers.h"

#include <ceria/SchedTask.h>

#include <fmt/core.h>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <span>
#include <utility>

namespace ceria::mpi::detail {

namespace {

/// A range goes in pieces, whose copying overlaps their sending. That also keeps MPI's counts within an `int`.
constexpr std::size_t piece_bytes = std::size_t{4} << 20;

// A rank has at most two batches of messages on their way, which bounds the memory of their copies.
constexpr std::size_t batch_bytes = std::size_t{64} << 20;
constexpr std::size_t batch_messages = 512;

/// The low bits of a tag count the messages between two ranks. Neither end lets two of one number be open together.
constexpr std::uint64_t sequence_numbers = 4 * batch_messages;

using Rows = Tile<std::byte>;
using ConstRows = Tile<const std::byte>;

/// Lets a task that sees bytes take part in a reduction of elements.
class ByteReducer final : public Reducer {
public:
    ByteReducer(std::shared_ptr<const Reducer> reducer, std::size_t element)
        : reducer_(std::move(reducer)), element_(element) {}

    [[nodiscard]] Fold kind() const override { return Fold::other; }
    [[nodiscard]] const void* identity() const override { return reducer_->identity(); }
    void fill(void* copy, std::size_t bytes) const override { reducer_->fill(copy, bytes / element_); }
    void fold(void* into, void* copy, std::size_t bytes) const override {
        reducer_->fold(into, copy, bytes / element_);
    }
    void destroy(void* copy, std::size_t bytes) const override { reducer_->destroy(copy, bytes / element_); }

private:
    std::shared_ptr<const Reducer> reducer_;
    std::size_t element_;
};

void copy_rows(ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.rows(); ++row) std::ranges::copy(from.row(row), to.row(row).begin());
}

Rows packed_like(ConstRows shape, const Exchange::Storage& storage) {
    return tile(std::span(storage.get(), shape.rows() * shape.cols()), shape.cols(), 0, 0, shape.rows(), shape.cols());
}

/// What a send that was skipped tells its receiver.
std::string news_of(const std::exception_ptr& error, int rank) {
    try {
        std::rethrow_exception(error);
    } catch (const Skipped& skipped) {
        return news_of(skipped.cause(), rank);
    } catch (const Relayed& relayed) {
        return relayed.what();
    } catch (...) {
        return fmt::format("rank {}: {}", rank, text_of(error));
    }
}

void zero_and_release(std::span<std::byte> bytes) {
    const auto page = static_cast<std::size_t>(getpagesize());
    const std::size_t head = std::min(bytes.size(), -reinterpret_cast<std::uintptr_t>(bytes.data()) % page);
    std::size_t pages = (bytes.size() - head) / page * page;
    if (madvise(bytes.data() + head, pages, MADV_DONTNEED) != 0) pages = 0;
    std::ranges::fill(bytes.first(head), std::byte{});
    std::ranges::fill(bytes.subspan(head + pages), std::byte{});
}

/// Other ranks may be waiting for it, so it neither queues behind a CPU task nor behind the program's I/O.
void spawn_urgent(HTask task, std::string_view name) {
    task.set_cpu(IO_ANY).set_priority(INT_MAX).set_name(name).spawn();
}

} // namespace

std::string text_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& known) {
        return known.what();
    } catch (...) {
        return "something that is no std::exception was thrown";
    }
}

Transfers::Transfers(TaskManager& manager, Exchange& exchange)
    : manager_(manager), exchange_(exchange), sent_to_(exchange.size()), received_from_(exchange.size()) {}

int Transfers::next_tag(std::uint64_t& sequence, std::uint64_t program) const {
    const std::uint64_t digests = (static_cast<std::uint64_t>(exchange_.largest_tag()) + 1) / sequence_numbers;
    return static_cast<int>((program >> 32) % digests * sequence_numbers + sequence++ % sequence_numbers);
}

void Transfers::move(const Route& route, const Patch& source, const Patch& target,
                     const std::shared_ptr<const Reducer>& reducer) {
    const bool sends = route.from == exchange_.rank();
    const bool receives = route.to == exchange_.rank();
    if (sends && receives) {
        manager_.create_task(copy_rows, source.as(Mode::in), target.as(Mode::overwrite)).set_name("mpi copy").spawn();
    }
    if (sends == receives) return;

    const Patch& own = sends ? source : target;
    const std::size_t width = std::min(own.width, std::max(route.element, piece_bytes / route.element * route.element));
    const std::size_t rows = std::max<std::size_t>(piece_bytes / own.width, 1);
    const std::shared_ptr<const Reducer> folder =
        reducer && receives ? std::make_shared<ByteReducer>(reducer, route.element) : nullptr;
    for (std::size_t row = 0; row < own.rows; row += rows) {
        for (std::size_t offset = 0; offset < own.width; offset += width) {
            const Patch piece =
                own.part(row, offset, std::min(rows, own.rows - row), std::min(width, own.width - offset));
            if (sends) {
                send({route.to, next_tag(sent_to_[route.to], route.program)}, piece);
            } else {
                receive({route.from, next_tag(received_from_[route.from], route.program)}, piece, folder);
            }
        }
    }
}

void Transfers::send(Exchange::Address to, const Patch& source) {
    open_batch();
    batch_cost_ += std::max(source.bytes(), batch_bytes / batch_messages);

    const auto pack = [this, to, batch = batch_](ConstRows rows, const int& /*batch*/) {
        const std::size_t bytes = rows.rows() * rows.cols();
        Exchange::Storage message(new std::byte[bytes]);
        copy_rows(rows, packed_like(rows, message));
        exchange_.send(to, batch, std::move(message), bytes);
    };
    const auto tell = [this, to, batch = batch_, bytes = source.bytes()](const std::exception_ptr& error) noexcept {
        exchange_.send_failure(to, batch, news_of(error, exchange_.rank()), bytes);
    };
    const auto excuse = [tell](const std::exception_ptr& error) {
        if (!error) return;
        tell(error);
        // A post that returns has handled the error and its cause, and this rank's wait would then report neither.
        throw Unsent(text_of(error));
    };
    spawn_urgent(manager_.create_task(pack, source.as(Mode::in), in(batches_[batch_])).set_post(excuse),
                 fmt::format("mpi send to {}", to.peer));
}

/// Starts the next batch if this one is full.
void Transfers::open_batch() {
    if (batch_cost_ < batch_bytes) return;
    batch_ = 1 - batch_;
    batch_cost_ = 0;
    const auto wait = [this, batch = batch_](int& turn, int& gate) {
        exchange_.await_batch(batch);
        turn = gate = 0;
    };
    spawn_urgent(manager_.create_task(wait, overwrite(batches_[batch_]), overwrite(gate_)), "mpi wait for receivers");
}

void Transfers::receive(Exchange::Address from, const Patch& target, const std::shared_ptr<const Reducer>& reducer) {
    const auto unpack = [this, from](Rows rows, std::span<int> lanes) {
        std::ranges::fill(lanes, 0);
        const std::size_t bytes = rows.rows() * rows.cols();
        const Exchange::Storage packed(rows.cols() == rows.ld() ? nullptr : new std::byte[bytes]);
        if (const auto failure = exchange_.receive(from, {packed ? packed.get() : rows.data(), bytes}))
            throw Relayed(*failure);
        if (packed) copy_rows(packed_like(rows, packed), rows);
    };
    Argument room = target.as(reducer ? Mode::reduce : Mode::overwrite);
    if (reducer) room.reducer = &reducer;
    // Now and then one takes every lane, so that no lane runs a whole round of tags ahead of another.
    const std::span<int> all = lanes_;
    const std::span<int> lanes = ++receives_ % batch_messages == 0 ? all : all.subspan(receives_ % lane_count, 1);
    spawn_urgent(manager_.create_task(unpack, room, overwrite(lanes)), fmt::format("mpi receive from {}", from.peer));
}

BufferRange<std::byte> Transfers::make_identity(const std::shared_ptr<const Reducer>& reducer, std::size_t count,
                                                std::size_t element) {
    const ceria::Buffer<std::byte> room = manager_.allocate<std::byte>(count * element);
    const auto fill = [reducer, count](std::span<std::byte> bytes, const int& /*batch*/) {
        reducer->fill(bytes.data(), count);
    };
    // The fill waits for its batch's turn. Otherwise every task spawned ahead would take its memory at once.
    open_batch();
    manager_.create_task(fill, overwrite(room), in(batches_[batch_])).set_name("mpi identity").spawn();
    return range_of(room);
}

void Transfers::discard(const Patch& bytes) {
    manager_.create_task(zero_and_release, bytes.as(Mode::overwrite)).set_name("mpi drop copies").spawn();
}

void Transfers::fail(const Job& job, const std::string& name, const std::exception_ptr& error, const Argument& output) {
    const auto raise = [error](SchedTask& /*task*/) { std::rethrow_exception(error); };
    manager_.create_task({raise, job.file, job.line}, output).set_name(name).spawn();
}

} // namespace ceria::mpi::detail

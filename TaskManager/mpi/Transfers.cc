#include "mpi/Transfers.h"

#include "mpi/Pacing.h"
#include "mpi/Process.h"

#include <ceria/SchedTask.h>

#include <fmt/core.h>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

namespace ceria::mpi::detail {

namespace {

/// A range goes in pieces, whose copying overlaps their sending. That also keeps MPI's counts within an `int`.
constexpr std::size_t piece_bytes = std::size_t{4} << 20;

// A rank has at most two batches of messages on their way, which bounds the memory of their copies.
constexpr std::size_t batch_bytes = std::size_t{64} << 20;

/// No part of a message arrives before all have been spawned, and `spawn` holds back a thread with many open tasks.
constexpr std::size_t most_parts = 1024;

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

/// Calls `visit` with each piece of a patch. None ends inside an element.
template <class Visit>
void for_each_piece(const Patch& patch, std::size_t element, Visit visit) {
    const std::size_t width = std::min(patch.width, std::max(element, piece_bytes / element * element));
    const std::size_t rows = std::max<std::size_t>(piece_bytes / patch.width, 1);
    for (std::size_t row = 0; row < patch.rows; row += rows) {
        for (std::size_t offset = 0; offset < patch.width; offset += width)
            visit(patch.part(row, offset, std::min(rows, patch.rows - row), std::min(width, patch.width - offset)));
    }
}

std::size_t total_bytes(std::span<const Patch> parts) {
    return std::transform_reduce(parts.begin(), parts.end(), std::size_t{0}, std::plus(), std::mem_fn(&Patch::bytes));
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
void spawn_urgent(HTask task, std::string_view name, bool is_brief) {
    Outside::prepare(task, is_brief);
    task.set_priority(INT_MAX).set_name(name).spawn();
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

void Transfers::move(const Route& route, const Patch& source, const Patch& target) {
    const bool sends = route.from == exchange_.rank();
    const bool receives = route.to == exchange_.rank();
    if (sends && receives) {
        manager_.create_task(copy_rows, source.as(Mode::in), target.as(Mode::overwrite)).set_name("mpi copy").spawn();
    }
    if (sends == receives) return;

    const Patch& own = sends ? source : target;
    if (own.bytes() > small_message_bytes)
        return for_each_piece(own, route.element, [&](const Patch& piece) { spawn_message(route, {&piece, 1}); });
    Draft& draft = drafts_.try_emplace({route.from, route.to}, Draft{route}).first->second;
    if (draft.bytes + own.bytes() > small_message_bytes || draft.parts.size() == most_parts) {
        spawn_message(route, draft.parts);
        draft = {route};
    }
    draft.parts.push_back(own);
    draft.bytes += own.bytes();
}

void Transfers::flush() {
    if (drafts_.empty()) return;
    for (const auto& [ranks, draft] : drafts_) spawn_message(draft.route, draft.parts);
    drafts_.clear();
}

// Shares never have a message in common: one fold may have to wait for another.
void Transfers::send_share(const Route& route, const Patch& share) {
    for_each_piece(share, route.element, [&](const Patch& piece) { send(route, {&piece, 1}); });
}

void Transfers::fold_share(const Route& route, const Patch& target, const std::shared_ptr<const Reducer>& reducer) {
    const std::shared_ptr<const Reducer> folder = std::make_shared<ByteReducer>(reducer, route.element);
    for_each_piece(target, route.element, [&](const Patch& piece) { receive(route, {&piece, 1}, folder); });
}

void Transfers::spawn_message(const Route& route, std::span<const Patch> parts) {
    route.from == exchange_.rank() ? send(route, parts) : receive(route, parts, nullptr);
}

/// Each part has a task of its own, since a failure may have marked some and not others. The last to run sends them.
void Transfers::send(const Route& route, std::span<const Patch> parts) {
    const auto message = std::make_shared<OutgoingMessage>();
    for (const Patch& part : parts) message->add_part(part.bytes());
    open_batch();
    batch_cost_ += std::max(message->bytes(), batch_bytes / batch_messages);

    const bool is_brief = message->bytes() <= small_message_bytes;
    const Address to = exchange_.tags().address(route.to, sent_to_[route.to]++, route.digest);
    const auto send_if_whole = [this, to, batch = batch_](std::optional<Packet> packet) {
        if (packet) exchange_.send(to, batch, std::move(*packet));
    };
    const std::string name = fmt::format("mpi send to {}", to.peer);
    for (std::size_t part = 0; part < parts.size(); ++part) {
        const auto pack = [=](ConstRows rows, const int& /*batch*/) {
            if (!is_brief) wake_promptly();
            send_if_whole(message->fill(part, rows));
        };
        const auto excuse = [=, rank = route.from](const std::exception_ptr& error) {
            if (!error) return;
            abort_on_error("it cannot pass a failure on",
                           [&] { send_if_whole(message->fail(part, news_of(error, rank))); });
            // A post that returns has handled the error and its cause, and this rank's wait would then report neither.
            throw Unsent(text_of(error));
        };
        spawn_urgent(manager_.create_task(pack, parts[part].as(Mode::in), in(batches_[batch_])).set_post(excuse), name,
                     is_brief);
    }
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
    spawn_urgent(manager_.create_task(wait, overwrite(batches_[batch_]), overwrite(gate_)), "mpi wait for receivers",
                 false);
}

void Transfers::receive(const Route& route, std::span<const Patch> parts,
                        const std::shared_ptr<const Reducer>& reducer) {
    const auto message = std::make_shared<IncomingMessage>(parts.size());
    // A fold is the program's code, which may take any time.
    const bool is_brief = !reducer && total_bytes(parts) <= small_message_bytes;
    const Address from = exchange_.tags().address(route.from, received_from_[route.from]++, route.digest);
    const std::string name = fmt::format("mpi receive from {}", from.peer);
    for (std::size_t part = 0; part < parts.size(); ++part) {
        const auto await = [=, this](SchedTask& running, Rows rows) {
            if (!is_brief) wake_promptly();
            if (message->await(part, rows, running)) exchange_.receive(from, message);
        };
        Argument room = parts[part].as(reducer ? Mode::reduce : Mode::overwrite);
        if (reducer) room.reducer = &reducer;
        spawn_urgent(manager_.create_task(await, room), name, is_brief);
    }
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

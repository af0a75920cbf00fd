#include "gpu/Slot.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace ceria::detail {

namespace {

using Kind = Plan::Step::Kind;

constexpr std::size_t at(Queue queue) {
    return static_cast<std::size_t>(queue);
}

} // namespace

Slot::Slot(std::size_t index, Device& device, CopyCrew& crew, bool fuse, bool in_place)
    : index_(index), device_(device), crew_(crew), table_arena_(in_place ? 0 : static_cast<std::uint32_t>(1 + index)),
      planner_(fuse, table_arena_), upload_staging_(device), download_staging_(device) {}

void Slot::load(TaskList& list, const PinnedRanges& pinned) {
    list_ = &list;
    plan_ = &planner_.plan(list, pinned);
    next_step_ = 0;
    upload_staging_.restart();
    download_staging_.restart();
    if (table_arena_ != 0 && plan_->table.size() > table_capacity_) {
        const std::size_t capacity = std::max(MiB, std::bit_ceil(plan_->table.size()));
        table_capacity_ = 0;
        device_.resize_arena(table_arena_, capacity);
        table_capacity_ = capacity;
    }
}

Ticket* Slot::enqueue() {
    const std::vector<Plan::Step>& steps = plan_->steps;
    for (; next_step_ < steps.size(); ++next_step_) {
        const Plan::Step& step = steps[next_step_];
        if (Ticket* awaited = make_room(step)) return awaited;

        // Queues are crossed once a stage: its kernels follow its uploads, and its downloads follow its kernels.
        const Queue queue = queue_of(step);
        const Queue previous = next_step_ == 0 ? queue : queue_of(steps[next_step_ - 1]);
        if (previous < queue) device_.hold(queue, tails_[at(previous)]);
        const bool ends_run = next_step_ + 1 == steps.size() || queue_of(steps[next_step_ + 1]) != queue;

        if (step.kind == Kind::launch) {
            enqueue_launch(step, ends_run);
        } else if (step.kind == Kind::move) {
            const TaskList::Move& move = list_->moves[step.first];
            device_.copy(move.to, move.from, move.bytes);
        } else {
            enqueue_copy(step, queue, ends_run || !plan_->uses_one_queue);
        }
    }
    return nullptr;
}

Ticket* Slot::make_room(const Plan::Step& step) {
    if (step.queue() == Queue::run || step.pinned != nullptr) return nullptr;
    const bool is_upload = step.kind == Kind::upload;
    const Staging& staging = is_upload ? upload_staging_ : download_staging_;
    std::deque<Staged>& copies = is_upload ? uploads_ : downloads_;
    while (!copies.empty() && staging.would_overrun(step.bytes, copies.front().room)) {
        if (Ticket* awaited = retire_oldest(copies)) return awaited;
    }
    return nullptr;
}

void Slot::enqueue_copy(const Plan::Step& step, Queue queue, bool needs_ticket) {
    const bool is_upload = step.kind == Kind::upload;
    const bool is_staged = step.pinned == nullptr;
    Staging::Room room{step.pinned};
    if (is_staged) room = (is_upload ? upload_staging_ : download_staging_).take(step.bytes);

    std::shared_ptr<Ticket> ticket;
    if (is_upload) {
        if (is_staged) crew_.copy(CopyCrew::Direction::pack, parts_of(step), room.data);
        device_.upload(queue, step.address, {room.data, step.bytes}, needs_ticket ? &ticket : nullptr);
    } else {
        device_.download(queue, {room.data, step.bytes}, step.address, needs_ticket ? &ticket : nullptr);
    }
    if (needs_ticket) tails_[at(queue)] = ticket;
    if (is_staged) (is_upload ? uploads_ : downloads_).push_back({&step, room, std::move(ticket)});
}

void Slot::enqueue_launch(const Plan::Step& step, bool needs_ticket) {
    TaskList::Entry& entry = list_->entries[step.first];
    const Signature& signature = entry.kernel->signature;
    Launch launch{.kernel = entry.kernel,
                  .form = entry.form,
                  .shape = entry.shape,
                  .operands = std::span(list_->operands).subspan(entry.operands, signature.parameters.size()),
                  .row = list_->rows.data() + entry.row,
                  .tasks = step.count,
                  .table = step.address};
    const Device::TicketOut ticket = needs_ticket ? &tails_[at(Queue::run)] : nullptr;
    while (!device_.launch(index_, launch, ticket)) {
        if (!entry.is_trial) {
            throw DeviceError(fmt::format("the driver refused to launch kernel {}", signature.name));
        }
        if (launch.form == Form::original) {
            entry.is_refused = true;
            if (needs_ticket) *ticket = device_.mark();
            return;
        }
        launch.form = entry.form = Form::original;
    }
    ++list_->launches;
}

Ticket* Slot::complete() {
    while (!downloads_.empty()) {
        if (Ticket* awaited = retire_oldest(downloads_)) return awaited;
    }
    for (const std::shared_ptr<Ticket>& tail : tails_) {
        if (!tail) continue;
        if (!tail->has_ended()) return tail.get();
        tail->wait();
    }
    return nullptr;
}

Ticket* Slot::retire_oldest(std::deque<Staged>& copies) {
    const Staged& copy = copies.front();
    Ticket& ticket = copy.ticket ? *copy.ticket : *tails_[at(Queue::run)];
    if (!ticket.has_ended()) return &ticket;
    ticket.wait();
    if (copy.step->kind == Kind::download)
        crew_.copy(CopyCrew::Direction::unpack, parts_of(*copy.step), copy.room.data);
    copies.pop_front();
    return nullptr;
}

TaskList& Slot::unload() {
    uploads_.clear();
    downloads_.clear();
    tails_ = {};
    return *std::exchange(list_, nullptr);
}

Queue Slot::queue_of(const Plan::Step& step) const {
    return plan_->uses_one_queue ? Queue::run : step.queue();
}

std::span<const Plan::Part> Slot::parts_of(const Plan::Step& step) const {
    return std::span(plan_->parts).subspan(step.first, step.count);
}

} // namespace ceria::detail

#include "gpu/Slot.h"

#include "check/Inspection.h"
#include "gpu/DeviceTrace.h"
#include "gpu/ImageCache.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ceria::detail {

namespace {

/// A timed launch stops the pipeline, and a list is written before any of its times is known.
constexpr std::ptrdiff_t most_timed_of_a_kernel = 2;

std::uint32_t tasks_in_first_step(Command& command) {
    return command.invocation()->tasks / static_cast<std::uint32_t>(command.steps());
}

} // namespace

Slot::Slot(std::size_t index, Device& device, ImageCache& images, StagingPool& staging, CopyCrew& crew, bool in_place,
           DeviceTrace* trace)
    : index_(index), device_(device), images_(images), crew_(crew), trace_(trace),
      table_arena_(in_place ? 0 : static_cast<std::uint32_t>(1 + index)), upload_staging_(staging),
      download_staging_(staging) {}

void Slot::load(TaskList& list) {
    list_ = &list;
    images_.begin(list);
    if (trace_ != nullptr) trace_->loaded(index_, list);
    for (Inspection* inspection : list.inspections) inspection->begin();
}

void Slot::prepare() {
    const CommandGraph& graph = list_->graph;
    // Uploads are written in the order in which they are enqueued.
    graph.for_each<command::Upload>([&](const command::Upload& upload) {
        for (const Piece& piece : upload.pieces) {
            if (piece.pinned == nullptr) unpacked_.push_back({&piece, upload.parts_of(piece)});
        }
    });
    // Even with no table yet, since the arenas may later leave the device no room.
    reserve_table(std::max<std::size_t>(graph.table_room, 1));
    begin_turns(graph.routing, crossings_);
}

void Slot::reserve_table(std::size_t bytes) {
    if (table_arena_ == 0 || bytes <= table_capacity_) return;
    const std::size_t capacity = std::max(MiB, std::bit_ceil(bytes));
    table_capacity_ = 0;
    device_.resize_arena(table_arena_, capacity);
    table_capacity_ = capacity;
}

Ticket* Slot::enqueue() {
    const Routing& routing = list_->graph.routing;
    for (; place_ < routing.turns.size(); ++place_, step_ = 0) {
        const Routing::Turn& turn = routing.turns[place_];
        for (const std::size_t steps = list_->graph[turn.command].steps(); step_ < steps; ++step_) {
            if (Ticket* awaited = take_step(turn)) return awaited;
        }
        end_turn(routing, place_, crossings_);
    }
    for (const Prefix& prefix : list_->prefixes)
        make_way_for({prefix.from, prefix.from + prefix.count.most_elements * prefix.count.element_size});
    for (const Straggler* straggler : list_->stragglers) {
        for (const Operand& range : straggler->launch.operands) {
            if (range.address.arena() != 0) make_way_for({range.address, range.address + range.bytes, range.writes});
        }
    }
    hold(Queue::run, routing.closing, crossings_);
    if (uses_run_queue_) tail_of(Queue::run);
    return nullptr;
}

/// For bytes that are used after the list's commands.
void Slot::make_way_for(const Reach& reach) {
    if (!images_.is_in_the_way_of(reach) || !images_.make_way_for(reach)) return;
    tails_[index_of(Queue::run)] = nullptr;
    uses_run_queue_ = true;
}

void Slot::begin_turns(const Routing& routing, Crossings& crossings) {
    if (routing.marks_start) crossings.start = tail_of(Queue::run);
    crossings.ends.resize(routing.turns.size());
}

void Slot::begin_turn(const Routing::Turn& turn, const Crossings& crossings) {
    if (turn.follows_start) hold(turn.queue, crossings.start);
    if (turn.has_waits) hold(turn.queue, turn.waits, crossings);
}

void Slot::end_turn(const Routing& routing, std::size_t place, Crossings& crossings) {
    if (routing.turns[place].is_awaited) crossings.ends[place] = tail_of(routing.turns[place].queue);
}

void Slot::hold(Queue queue, const Routing::Waits& waits, const Crossings& crossings) {
    for (const std::uint32_t turn : waits) {
        if (turn != 0) hold(queue, crossings.ends[turn - 1]);
    }
}

void Slot::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    device_.hold(queue, until);
    if (queue != Queue::run) return;
    tails_[index_of(Queue::run)] = nullptr;
    uses_run_queue_ = true;
}

/// Returns the ticket after which to try the same step again, if it cannot be taken now.
Ticket* Slot::take_step(const Routing::Turn& turn) {
    Command& command = list_->graph[turn.command];
    if (timing_ != Timing::off) return send_timed(turn);
    if (Ticket* awaited = find_room_for(command)) return awaited;
    if (step_ == 0) begin_turn(turn, crossings_);
    if (turn.queue == Queue::run && is_timed(command)) return send_timed(turn);
    // On a queue for copies each piece has a ticket, so that its room is freed or unpacked as early as can be.
    const bool is_for_copies = turn.queue == Queue::upload || turn.queue == Queue::download;
    send(turn, is_for_copies || (turn.is_awaited && step_ + 1 == command.steps()));
    return nullptr;
}

/// If the step is a staged copy and has no room yet, returns the ticket that would free some.
Ticket* Slot::find_room_for(Command& command) {
    Ticket* const frees_upload_room = pack_ahead();
    const command::HostCopy* const copy = command.host_copy();
    if (copy == nullptr || copy->pieces[step_].pinned != nullptr) return nullptr;
    if (std::holds_alternative<command::Upload>(command.work)) return packed_.empty() ? frees_upload_room : nullptr;

    while (!downloads_.empty() && download_staging_.would_overrun(copy->pieces[step_].bytes, downloads_.front().room)) {
        // The list before this one may bring older values of the same bytes, so it must get to unpack first.
        if (!std::exchange(has_paused_, true)) return downloads_.front().ticket.get();
        if (Ticket* awaited = retire_oldest(downloads_)) return awaited;
    }
    return nullptr;
}

/// Starts to pack the uploads to come. If room runs out, returns the ticket that would free some, if one is enqueued.
Ticket* Slot::pack_ahead() {
    for (; !unpacked_.empty(); unpacked_.pop_front()) {
        Staged& next = unpacked_.front();
        while (!uploads_.empty() && upload_staging_.would_overrun(next.piece->bytes, uploads_.front().room)) {
            if (Ticket* awaited = retire_oldest(uploads_)) return awaited;
        }
        if (!packed_.empty() && upload_staging_.would_overrun(next.piece->bytes, packed_.front().room)) break;
        next.room = upload_staging_.take(next.piece->bytes);
        next.packing = crew_.start(CopyCrew::Direction::pack, next.parts, next.room.data);
        packed_.push_back(std::move(next));
    }
    return nullptr;
}

const std::shared_ptr<Ticket>& Slot::tail_of(Queue queue) {
    std::shared_ptr<Ticket>& tail = tails_[index_of(queue)];
    if (!tail) tail = device_.mark(queue);
    return tail;
}

void Slot::send(const Routing::Turn& turn, bool wants_ticket) {
    Command& command = list_->graph[turn.command];
    std::shared_ptr<Ticket>& tail = tails_[index_of(turn.queue)];
    tail = nullptr;
    uses_run_queue_ = uses_run_queue_ || turn.queue == Queue::run;
    last_download_ = turn.queue == Queue::download ? command.host_copy()->pieces[step_].bytes : 0;
    images_.make_way_for(list_->graph, command, step_, turn.queue);
    if (trace_ != nullptr) trace_->begin_step(index_);
    std::visit([&](auto& work) { send(work, turn.queue, wants_ticket ? &tail : nullptr); }, command.work);
    if (trace_ == nullptr) return;
    trace_->end_step(index_, turn.command, step_);
    if (const auto* merged = std::get_if<command::Merged>(&command.work)) {
        trace_->fetch_times(index_, *merged, table_arena_, turn.queue);
        tail = nullptr;
    }
}

void Slot::send(const command::Upload& upload, Queue queue, Device::TicketOut ticket) {
    const Piece& piece = upload.pieces[step_];
    const Rect rect{piece.bytes / piece.rows, piece.rows, piece.device_pitch, piece.host_pitch};
    ++list_->work.copies;
    if (piece.pinned != nullptr) return device_.upload(queue, piece.device, piece.pinned, rect, ticket);
    Staged& copy = uploads_.emplace_back(std::move(packed_.front()));
    packed_.pop_front();
    copy.packing.reset();
    device_.upload(queue, piece.device, copy.room.data, rect, ticket);
    if (ticket != nullptr) copy.ticket = *ticket;
}

void Slot::send(const command::Download& download, Queue queue, Device::TicketOut ticket) {
    const Piece& piece = download.pieces[step_];
    const Rect rect{piece.bytes / piece.rows, piece.rows, piece.host_pitch, piece.device_pitch};
    ++list_->work.copies;
    if (piece.pinned != nullptr) return device_.download(queue, piece.pinned, piece.device, rect, ticket);
    const Staging::Room room = download_staging_.take(piece.bytes);
    device_.download(queue, room.data, piece.device, rect, ticket);
    downloads_.push_back({&piece, download.parts_of(piece), room, ticket == nullptr ? nullptr : *ticket});
}

void Slot::send(const command::Fill& fill, Queue /*queue*/, Device::TicketOut /*ticket*/) {
    const command::Fill::Run& run = fill.runs[step_];
    ++list_->work.copies;
    if (run.to.arena() != 0) return device_.fill(run.to, run.bytes, run.pattern);
    std::byte* const host = pointer_to(run.to.offset());
    std::copy(run.pattern.begin(), run.pattern.end(), host);
    for (std::size_t done = run.pattern.size(); done < run.bytes; done *= 2)
        std::copy_n(host, std::min<std::size_t>(done, run.bytes - done), host + done);
}

void Slot::send(const command::Move& move, Queue /*queue*/, Device::TicketOut /*ticket*/) {
    const command::Move::Run& run = move.runs[step_];
    ++list_->work.copies;
    if (run.peer == command::Move::Run::no_peer) return device_.copy(run.to, run.from, run.rect);
    device_.copy_from_peer(run.peer, run.to, run.from, run.rect);
}

void Slot::send(command::Launch& launch, Queue queue, Device::TicketOut ticket) {
    Launch one = launch.at(static_cast<std::uint32_t>(step_));
    one.is_guarded = is_guarded();
    one.queue = queue;
    while (!images_.launch(index_, one, ticket)) {
        if (!launch.is_trial) throw refusal_of(one);
        launch.is_refused = one.form == Form::original || launch.has_aliases;
        if (launch.is_refused) return;
        one.form = launch.form = Form::original;
    }
    ++list_->work.launches;
}

void Slot::send(const command::Merged& merged, Queue queue, Device::TicketOut ticket, std::uint64_t table) {
    MergedLaunch launch = merged.launch;
    launch.table_arena = table_arena_;
    launch.options.table_offset += table;
    launch.queue = queue;
    device_.launch_merged(launch, ticket);
    ++list_->work.launches;
}

void Slot::send(command::Call& call, Queue queue, Device::TicketOut /*ticket*/) {
    Launch one = call.on(queue);
    one.is_guarded = is_guarded();
    call.thrown = device_.call(one);
    ++list_->work.launches;
}

void Slot::send(command::Replay& replay, Queue /*queue*/, Device::TicketOut /*ticket*/) {
    if ((replay.batch && device_.repeat(replay)) || (!replay.merged_table && device_.replay(replay))) {
        list_->work.launches += replay.launches;
        return;
    }
    const Routing& routing = replay.graph->routing;
    Crossings crossings;
    if (replay.is_spread) begin_turns(routing, crossings);
    for (std::size_t place = 0; place < routing.turns.size(); ++place) {
        const Routing::Turn& turn = routing.turns[place];
        const Queue queue = replay.is_spread ? turn.queue : Queue::run;
        if (replay.is_spread) begin_turn(turn, crossings);
        tails_[index_of(queue)] = nullptr;
        if (!replay.thrown) send_turn_of(replay, turn, queue);
        if (replay.is_spread) end_turn(routing, place, crossings);
    }
    if (replay.is_spread) hold(Queue::run, routing.closing, crossings);
}

void Slot::send_turn_of(command::Replay& replay, const Routing::Turn& turn, Queue queue) {
    const Command& command = (*replay.graph)[turn.command];
    images_.make_way_for(*replay.graph, command, 0, queue);
    if (const auto* merged = std::get_if<command::Merged>(&command.work))
        send(*merged, queue, nullptr, replay.merged_table.value_or(0));
    if (const auto* call = std::get_if<command::Call>(&command.work)) {
        replay.thrown = device_.call_in_replay(call->on(queue), turn.queue);
        ++list_->work.launches;
    }
    const auto* const launch = std::get_if<command::Launch>(&command.work);
    for (std::uint32_t i = 0; launch != nullptr && i < launch->launches(); ++i, ++list_->work.launches) {
        Launch one = launch->at(i);
        one.queue = queue;
        if (!images_.launch(index_, one, nullptr)) throw refusal_of(one);
    }
}

/// Nothing is enqueued behind a launch that is being timed, so one that runs past its timeout cannot reach the host.
bool Slot::is_timed(Command& command) const {
    const command::Invocation* const invocation = command.invocation();
    if (invocation == nullptr || is_guarded()) return invocation != nullptr;
    return invocation->timed_from != command::Invocation::untimed && step_ == 0 && invocation->shapes.empty() &&
           tasks_in_first_step(command) >= invocation->timed_from &&
           std::ranges::count(timed_, invocation->kernel) < most_timed_of_a_kernel;
}

/// The host's clock serves, with the run queue drained, since a queue that can profile makes every launch on it slower.
Ticket* Slot::send_timed(const Routing::Turn& turn) {
    Command& command = list_->graph[turn.command];
    command::Invocation& invocation = *command.invocation();
    const auto unfinished_tail = [this]() -> Ticket* {
        Ticket& tail = *tail_of(Queue::run);
        if (!tail.has_ended()) return &tail;
        tail.wait();
        return nullptr;
    };
    if (timing_ == Timing::off) {
        timed_.push_back(invocation.kernel);
        device_.prepare_for(*invocation.kernel);
        tails_[index_of(Queue::run)] = nullptr;
        timing_ = Timing::draining;
    }
    if (timing_ == Timing::draining) {
        if (Ticket* awaited = unfinished_tail()) return awaited;
        timing_began_ = Clock::now();
        timing_ = Timing::running;
        send(turn, true);
    }
    if (Ticket* awaited = unfinished_tail()) return awaited;
    timing_ = Timing::off;
    invocation.seconds = std::chrono::duration<float>(Clock::now() - timing_began_).count();
    invocation.timed_tasks = tasks_in_first_step(command);
    if (is_guarded()) {
        images_.return_loans();
        tails_[index_of(Queue::run)] = nullptr;
    }
    return nullptr;
}

Ticket* Slot::complete() {
    do {
        if (Ticket* awaited = complete_commands()) return awaited;
    } while (!list_->prefixes.empty() && send_prefixes());
    if (trace_ != nullptr) trace_->completed(*list_);
    return nullptr;
}

/// Sends for as many as one piece holds, and returns false if none are left. They take the upload queue, since the next
/// list's downloads wait for its kernels.
bool Slot::send_prefixes() {
    prefix_parts_.clear();
    std::vector<DeviceAddress> sources;
    std::uint32_t used = 0;
    while (next_prefix_ < list_->prefixes.size() && used < piece_bytes) {
        const Prefix& prefix = list_->prefixes[next_prefix_];
        const std::size_t left = prefix.count.bytes().value_or(0) - sent_of_prefix_;
        const auto bytes = static_cast<std::uint32_t>(std::min(left, piece_bytes - used));
        if (bytes != 0) {
            prefix_parts_.push_back({prefix.to + sent_of_prefix_, used, bytes});
            sources.push_back(prefix.from + sent_of_prefix_);
        }
        used += static_cast<std::uint32_t>(round_up(bytes, widest_alignment));
        sent_of_prefix_ = bytes == left ? 0 : sent_of_prefix_ + bytes;
        next_prefix_ += bytes == left ? 1 : 0;
    }
    if (sources.empty()) return false;
    Staged& staged = downloads_.emplace_back(Staged{nullptr, prefix_parts_, download_staging_.take(used)});
    for (std::size_t i = 0; i < sources.size(); ++i) {
        const Part& part = prefix_parts_[i];
        device_.download(Queue::upload, staged.room.data + part.offset, sources[i], {part.bytes},
                         i + 1 == sources.size() ? &staged.ticket : nullptr);
        list_->work.bytes_downloaded += part.bytes;
    }
    list_->work.copies += sources.size();
    return true;
}

Ticket* Slot::complete_commands() {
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
    Ticket& ticket = copy.ticket ? *copy.ticket : *tail_of(Queue::run);
    if (!ticket.has_ended()) return &ticket;
    ticket.wait();
    if (&copies == &downloads_) crew_.start(CopyCrew::Direction::unpack, copy.parts, copy.room.data).reset();
    copies.pop_front();
    return nullptr;
}

std::uint64_t Slot::bytes_of_last_download(const Ticket& ticket) const {
    return &ticket == tails_[index_of(Queue::download)].get() ? last_download_ : 0;
}

TaskList& Slot::unload() {
    if (trace_ != nullptr) trace_->unloading(index_, *list_);
    for (std::deque<Staged>* copies : {&unpacked_, &packed_, &uploads_, &downloads_}) copies->clear();
    upload_staging_.restart();
    download_staging_.restart();
    tails_ = {};
    crossings_.start = nullptr;
    crossings_.ends.clear();
    timed_.clear();
    next_prefix_ = sent_of_prefix_ = 0;
    place_ = step_ = last_download_ = 0;
    timing_ = Timing::off;
    has_paused_ = uses_run_queue_ = false;
    return *std::exchange(list_, nullptr);
}

} // namespace ceria::detail

#include "schedule/DeviceProxy.h"

#include "graph/Bundle.h"
#include "schedule/Counts.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::uint64_t lists_between_hopes = 1024;

} // namespace

DeviceProxy::DeviceProxy(std::uint16_t device, const DeviceInfo& info, Options options, Graph& graph,
                         Directory& directory, LateEnds& late_ends, Dispatcher& dispatcher)
    : shares_cores(info.kind == DeviceInfo::Kind::cpu), apis(apis_of(info)), programs(device, dispatcher),
      device_(device), options_(options), graph_(graph), directory_(directory), dispatcher_(dispatcher),
      writer_(graph, directory, late_ends, device), evictor_(directory, writer_, device) {
    stats.where = gpu(device);
    stats.name = info.name;
    open_list();
}

Binder* DeviceProxy::find_binder(const Task& task) {
    if (task.kernel->index >= binders_.size()) binders_.resize(task.kernel->index + 1);
    try {
        return binders_[task.kernel->index] = programs.binder_for(*entry_of(task));
    } catch (...) {
        std::rethrow_exception(in_context(task, std::current_exception()));
    }
}

std::vector<Task*> DeviceProxy::built(const Build& build) {
    if (build.limits && !budget_) {
        const DeviceLimits& limits = build.first_limits != nullptr ? *build.first_limits : *build.limits;
        works_in_place_ = limits.works_in_place;
        merges_ = limits.merges && options_.fuse;
        directory_.set_peers(device_, limits.peers);
        if (works_in_place_) writer_.work_in_place();
        budget_.emplace(Budget::bytes_for(limits.memory, limits.host_memory, options_.budget), limits.max_allocation);
        writer_.fit_to(*budget_);
        pacer_.fit_to(limits, options_.fuse);
        if (options_.slots > 1) stragglers_.fit_to(limits);
    }
    return programs.built(build, budget_ ? budget_->bytes() : 0, graph_.next_serial());
}

/// Where memory is short, a task whose data is all here goes first, before that is evicted.
void DeviceProxy::wait_for_room(Task& task) {
    if (!has_evicted() || !holds_all_of(task)) return backlog_.push(task);
    backlog_.push_first(task);
    if (&backlog_.front() == &task) is_starved_ = false;
}

bool DeviceProxy::holds_all_of(const Task& task) const {
    const auto is_here = [&](const Segment& segment) { return Directory::holder_on(segment, device_) != nullptr; };
    return std::ranges::all_of(task.accesses, [&](const Access& access) { return all_segments_of(access, is_here); });
}

bool DeviceProxy::clear_for(Task& task) {
    const auto is_its_output = [&](const Segment& segment) {
        return std::any_of(task.accesses.begin(), task.accesses.end(), [&](const Access& access) {
            return access.writes && access.mode != Mode::reduce && access.region().contains(segment.begin);
        });
    };
    graph_.ledgers().close_all();
    std::vector<Copy*> copies;
    // No list could wait for what a straggler writes.
    if (stragglers_.is_empty()) directory_.for_each_copy(device_, [&](Copy& copy) { copies.push_back(&copy); });
    for (const Copy* copy : copies) {
        if (copy->segments == 0) continue;
        for (Segment* segment : copy->memory->meeting(copy->region())) {
            if (segment->residence.is_stale && segment->residence.source == device_ && !is_its_output(*segment))
                fetch(*segment, nullptr);
        }
    }
    is_reserved_ = has_lists();
    if (is_reserved_) backlog_.push_first(task);
    return !is_reserved_;
}

std::vector<Task*> DeviceProxy::take_waiting() {
    std::vector<Task*> tasks = programs.take_waiting();
    while (!backlog_.empty()) tasks.push_back(&backlog_.pop());
    for (Task* task : std::exchange(put_back_, {})) tasks.push_back(task);
    return tasks;
}

/// A full list waits in the mailbox while the next one fills. Where memory is short it stays open a little longer, for
/// the write-backs that the next task is likely to cause, so that each list uses the bus both ways.
void DeviceProxy::send_if_full() {
    writer_.close_full_stage();
    if (writer_.is_full(has_evicted() ? 2 : 1) && sent_.size() < most_lists_sent) send();
}

bool DeviceProxy::make_time() {
    if (!pacer_.is_empty() && is_paced()) {
        writer_.take_no_more();
        if (has_room()) send_if_full();
    }
    pacer_.look_at_clock();
    return has_room();
}

bool DeviceProxy::end_for_depth() {
    if (open_->tasks() < 2 * short_list_tasks && !has_evicted()) return false;
    make_time();
    return true;
}

bool DeviceProxy::admits_slow(Task& task, const Load& load, std::span<const CommandNumber> after) {
    if (has_time_for(load) && is_too_deep(load, after) && !end_for_depth()) {
        put_back_.push_back(&task);
        return false;
    }
    if (has_room()) return true;
    backlog_.push_first(task);
    return false;
}

/// For a task that has just been added.
inline void DeviceProxy::count_time(const Task& task, const Load& load) {
    pacer_.add(load);
    if (pacer_.is_slow_and_narrow(load)) [[unlikely]]
        pacer_.add_slow(load, writer_.depth_after(span_of(task.node.commands).first(1)) - 1);
}

bool DeviceProxy::add(Task& task, const Listing& listing) {
    if (writer_.is_above(task.priority()) && sent_.size() < most_lists_sent) send();
    send_if_full();
    if (!writer_.add(task, listing)) return starve(task);
    rounds_ = 0;
    is_reserved_ = task.has_timeout();
    if (listing.binding.kernel->native == nullptr) count_time(task, listing.binding.load);
    if (open_->tasks() == full_list_tasks && merges_ && writer_.is_front() && pacer_.has_long_chain(writer_.depth()))
        writer_.lengthen();
    return true;
}

bool DeviceProxy::add_straggler(Task& task, const Listing& listing) {
    send_if_full();
    std::unique_ptr<Straggler> straggler = Stragglers::make(task, listing.binding);
    if (!writer_.add(*straggler, listing)) return starve(task);
    stragglers_.add(std::move(straggler));
    rounds_ = 0;
    return true;
}

bool DeviceProxy::add(Task& task, ReplayWriter& replays) {
    send_if_full();
    if (!writer_.add(task, replays)) return starve(task);
    count_time(task, replays.load());
    rounds_ = 0;
    return true;
}

bool DeviceProxy::stock(Task& task, const Demand& demand, const std::function<bool(const Segment&)>& is_wanted) {
    send_if_full();
    if (!writer_.stock(demand, is_wanted)) return starve(task);
    rounds_ = 0;
    open_->waiters.push_back(&task);
    return true;
}

bool DeviceProxy::starve(Task& task) {
    if (refusal_ && writer_.shortage().total() >= refused_bytes_) std::rethrow_exception(in_context(task, refusal_));
    is_starved_ = true;
    has_sought_room_ = false;
    backlog_.push_first(task);
    return false;
}

void DeviceProxy::make_room(Lookahead& lookahead) {
    if (backlog_.empty()) refusal_ = nullptr;
    if (!is_starved_ || fault_ || growth_ || std::exchange(has_sought_room_, true)) return;
    const Shortage& shortage = writer_.shortage();
    Arenas& arenas = directory_.arenas(device_);
    grows_for_spare_ = shortage.has_spare;
    if (arenas.is_unused()) {
        growth_needed_ = shortage.total();
        return grow(arenas.take_empty(), budget_->arenas_for(shortage.ranges, shortage.alignment));
    }
    growth_needed_ = round_up(shortage.failed, shortage.alignment);
    if (const std::uint64_t size = budget_->next_arena(arenas, shortage.failed); size != 0)
        return grow(arenas.take_empty(shortage.failed), {&size, 1});

    // No write-back could wait for a straggler, and its answer will bring the task back here.
    if (!stragglers_.is_empty()) return;
    // What is freed may lie in scattered pieces, so each round that was not enough asks for twice as much.
    const std::uint64_t needed =
        growth_needed_ > budget_->usable() >> std::min(rounds_, 63U) ? UINT64_MAX / 4 : growth_needed_ << rounds_;
    graph_.ledgers().close_all();
    Evictor::Outcome outcome;
    do {
        if (outcome.is_partial) send();
        outcome = evictor_.evict(needed, budget_->usable(), backlog_, lookahead);
        stats.evictions += outcome.evicted;
        if (has_evicted()) writer_.note_eviction();
    } while (outcome.is_partial && !outcome.has_freed && !writer_.is_empty() && sent_.size() + 1 < options_.slots);
    // The program may be waiting for this task with its views alive, so the task gets room beyond the budget.
    if ((grows_past_loans_ = outcome.has_only_loans)) {
        growth_needed_ = shortage.total();
        return grow(arenas.take_empty(), {&growth_needed_, 1});
    }
    if (outcome.has_freed) is_starved_ = false;
    if (outcome.has_freed || sent_.empty()) ++rounds_;
}

void DeviceProxy::grow(std::vector<std::uint32_t> dropped, std::span<const std::uint64_t> sizes) {
    growth_ = {device_, std::move(dropped), directory_.arenas(device_).number(sizes)};
    dispatcher_.grow(*growth_);
}

void DeviceProxy::trim() {
    if (growth_) return;
    if (std::vector<std::uint32_t> empty = directory_.arenas(device_).take_empty(); !empty.empty())
        grow(std::move(empty), {});
}

void DeviceProxy::grown(const std::exception_ptr& error) {
    const Growth growth = *std::exchange(growth_, std::nullopt);
    Arenas& arenas = directory_.arenas(device_);
    is_starved_ = false;
    const bool was_last_hope = std::exchange(grows_past_loans_, false);
    if (!error || growth.added.empty()) {
        for (const Arenas::Arena& arena : growth.added) arenas.add(arena);
        return;
    }
    if (grows_for_spare_) return budget_->note_shortness();
    std::uint64_t asked = 0;
    for (const Arenas::Arena& arena : growth.added) asked += arena.bytes;
    if (!was_last_hope && (budget_->note_refusal(arenas.total(), asked, growth_needed_) || arenas.count() != 0)) return;
    refusal_ = error;
    refused_bytes_ = growth_needed_;
    budget_->hope_again();
    budget_->note_shortness();
}

void DeviceProxy::fetch(Segment& segment, Task* task) {
    if (segment.residence.is_stale) writer_.fetch(segment);
    if (task == nullptr) return;
    const std::uint64_t number = segment.residence.home_after;
    TaskList& list = number == open_->number ? *open_ : *sent_[number - sent_.front()->number];
    list.waiters.push_back(task);
}

void DeviceProxy::flush(const Task* newest) {
    if (writer_.is_empty() || sent_.size() >= options_.slots) return;
    if (!sent_.empty() && is_behind_program()) return;
    if (gains_by_waiting()) return sent_.back()->held_tasks.store(open_->tasks(), std::memory_order_relaxed);
    send(newest);
}

/// A short list does. A longer one gains more by being planned while the device runs the list before it, unless it must
/// follow that one and there is time for both.
bool DeviceProxy::gains_by_waiting() const {
    if (!merges_ || sent_.empty() || !writer_.has_only_kernels() || writer_.is_full() || !put_back_.empty())
        return false;
    const TaskList& running = *sent_.back();
    return open_->tasks() > running.released_tasks.load(std::memory_order_relaxed) &&
           (writer_.tasks() < short_list_tasks ||
            (open_->tasks() >= short_list_tasks && open_->follows_tasks && pacer_.is_long(running.expected_seconds)));
}

std::size_t DeviceProxy::load() const {
    std::size_t tasks = unsent() + stragglers_.size();
    for (const auto& list : sent_) tasks += list->tasks();
    return tasks;
}

void DeviceProxy::open_list() {
    if (spare_.empty()) spare_.push_back(std::make_unique<TaskList>());
    open_ = std::move(spare_.back());
    spare_.pop_back();
    open_->device = device_;
    open_->is_traced = options_.is_traced;
    open_->number = next_number_++;
    writer_.start(*open_);
}

void DeviceProxy::send(const Task* newest) {
    writer_.finish(newest);
    TaskList& list = *sent_.emplace_back(std::move(open_));
    list.expected_seconds = pacer_.close(writer_.depth(), writer_.is_front());
    for (Task* task : put_back_) wait_for_room(*task);
    put_back_.clear();
    list.era = era_;
    list.has_uncalled = list.has_natives;
    open_list();
    dispatcher_.send(list);
}

TaskList& DeviceProxy::replied() {
    answered_ = std::move(sent_.front());
    sent_.erase(sent_.begin());
    TaskList& list = *answered_;
    is_starved_ = false;
    pacer_.learn(list, list.number <= last_behind_program_);
    is_retired_ = is_retired_ || list.has_expired;
    if (list.error && !fault_) begin_fault(list.error, !list.members.empty());
    directory_.completed(device_, list.number);
    for (std::size_t i = 0; i < list.pins.size(); ++i) {
        if (const std::size_t ahead = i + 8; ahead < list.pins.size())
            prefetch_for_write(list.pins[ahead], &list.pins[ahead]->is_lent);
        directory_.unpin(*list.pins[i]);
    }
    if (fault_) return list;
    if (++stats.lists % lists_between_hopes == 0) budget_->hope_again();
    if (list.has_natives) writer_.fit_to_natives(list.seconds / static_cast<float>(list.tasks()));
    stats.tasks += list.receipts.size();
    stats.launches += list.work.launches;
    stats.copies += list.work.copies;
    stats.bytes_uploaded += list.work.bytes_uploaded;
    stats.bytes_downloaded += list.work.bytes_downloaded;
    stats.bytes_copied += list.work.bytes_copied;
    return list;
}

HeldError DeviceProxy::replied(const Straggler& answered) {
    if (answered.error && !fault_) begin_fault(answered.error, true);
    const std::unique_ptr<Straggler> straggler = stragglers_.remove(answered);
    for (Copy* copy : straggler->pins) directory_.unpin(*copy);
    is_starved_ = false;
    HeldError error = fault_ ? HeldError(fault_of(*straggler->task)) : nullptr;
    if (!error) {
        ++stats.tasks;
        ++stats.launches;
    }
    end_fault_if_over();
    return error;
}

void DeviceProxy::begin_fault(const std::exception_ptr& error, bool fails_tasks) {
    fault_ = error;
    // The open list counts on what was lost, so it too is sent, only to be turned back.
    if (!writer_.is_empty()) send();
    lose_memory(fails_tasks);
}

void DeviceProxy::end_fault_if_over() {
    if (!has_lists()) is_reserved_ = false;
    if (!fault_ || !sent_.empty() || !stragglers_.is_empty()) return;
    fault_ = nullptr;
    ++era_;
}

void DeviceProxy::lose_memory(bool fails_tasks) {
    const std::shared_ptr<Failure> loss = loss_by(fmt::format("device \"{}\"", stats.name), fault_);
    // Those tasks fail with the same error.
    const auto has_tasks = [](const auto& list) { return !list->members.empty(); };
    loss->is_known = fails_tasks || !stragglers_.is_empty() || std::any_of(sent_.begin(), sent_.end(), has_tasks);
    graph_.ledgers().close_all();
    graph_.for_every_segment([&](Segment& segment) {
        if (segment.residence.source == device_ && !directory_.is_home(segment)) {
            graph_.marks().mark(segment, loss);
            directory_.forget(segment.residence);
        }
        while (Copy* holder = Directory::holder_on(segment, device_)) directory_.remove_holder(segment, *holder);
    });
}

HeldError DeviceProxy::judge(const Task& task, const Command& command) {
    const auto* const launch = std::get_if<command::Launch>(&command.work);
    if (is_retired_) {
        const std::string code = launch == nullptr ? "its native function" : "kernel " + launch->kernel->signature.name;
        return timeout_error(task,
                             fmt::format(" in {}, so device \"{}\" is retired until that ends", code, stats.name));
    }
    if (fault_) return in_context(task, fault_);
    if (launch != nullptr && launch->is_refused) return refusal_of(task, launch->shape);
    if (launch != nullptr && launch->is_trial)
        programs.binder_for(*entry_of(task))->learn(launch->shape.group_size(), launch->form);
    if (task.internal_work() == InternalWork::none) stats.tasks += task.bundle() != nullptr ? members_run_for(task) : 1;
    // The scheduler has counted one round's.
    if (const auto* replay = std::get_if<command::Replay>(&command.work); replay != nullptr && replay->batch)
        stats.launches += (task.loop()->rounds_run() - 1) * replay->launches;

    if (const auto* copy = task.as<role::CountedCopy>(); copy != nullptr && !copy->is_settled) return count_error(task);
    const HeldError* const thrown = command.thrown();
    if (thrown == nullptr || !*thrown) return nullptr;
    const bool is_drivers = is_a<DeviceError>(thrown->get()) || is_a<OutOfMemory>(thrown->get());
    return is_drivers ? HeldError(in_context(task, *thrown)) : *thrown;
}

std::exception_ptr DeviceProxy::refusal_of(const Task& task, const LaunchShape& shape) const {
    const auto sizes = [&](const auto& all) { return fmt::join(std::span(all).first(shape.dimensions), ", "); };
    return std::make_exception_ptr(error_in<ArgumentError>(
        task,
        fmt::format("device \"{}\" cannot run this kernel on {{{}}} in work-groups of {{{}}}: try a smaller local "
                    "size, or less local memory",
                    stats.name, sizes(shape.global), sizes(shape.local))));
}

void DeviceProxy::recycle() {
    answered_->clear();
    spare_.push_back(std::move(answered_));
    end_fault_if_over();
}

std::exception_ptr DeviceProxy::in_context(const Task& task, const HeldError& error) const {
    return with_context(fmt::format("{} on device \"{}\"", describe(task), stats.name), error);
}

} // namespace ceria::detail

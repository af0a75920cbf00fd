#include "gpu/GpuScheduler.h"

#include <ceria/Error.h>

#include <sys/prctl.h>

#include <algorithm>
#include <cassert>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

using namespace std::chrono_literals;

/// Waking a thread takes about 50 µs, so shorter waits are spun through.
constexpr Clock::duration list_spin = 400us;
constexpr Clock::duration ticket_spin = 3ms;
constexpr Clock::duration longest_nap = 2ms;
/// A device gives its spare memory back after this long with no list, and a program that works in bursts raises that.
constexpr Clock::duration shortest_idleness = 1s;
constexpr Clock::duration longest_idleness = 64s;
/// How long a driver may take to start a kernel before that counts against its timeout.
constexpr Clock::duration longest_preparation = 30s;

} // namespace

GpuScheduler::GpuScheduler(Device& device, const DeviceLimits& limits, Options options, CopyCrew& crew,
                           AdoptedArrays& adopted, Listener& listener, std::unique_ptr<DeviceTrace> trace)
    : device_(device), waits_asleep_(limits.waits_asleep), options_(options), adopted_(adopted), listener_(listener),
      trace_(std::move(trace)), planner_(device, limits, options.fuse), images_(device, limits, options.device_memory),
      staging_(device), slots_{Slot(0, device, images_, staging_, crew, limits.works_in_place, trace_.get()),
                               Slot(1, device, images_, staging_, crew, limits.works_in_place, trace_.get())},
      idle_after_(shortest_idleness), thread_([this] { work(); }) {}

void GpuScheduler::stop() {
    stopping_ = true;
    doorbell_.ring();
    thread_.join();
}

void GpuScheduler::send(TaskList& list) {
    [[maybe_unused]] const bool had_room = mailbox_.push(&list);
    assert(had_room);
    doorbell_.ring();
}

void GpuScheduler::rouse() {
    is_roused_ = true;
    doorbell_.ring();
}

std::shared_lock<std::shared_mutex> GpuScheduler::pass_gate() {
    std::shared_lock held(gate_, std::defer_lock);
    if (!thread_.is_this_thread()) held.lock();
    return held;
}

std::shared_lock<std::shared_mutex> GpuScheduler::pass() {
    auto held = pass_gate();
    if (is_retired()) throw DeviceError("the device is retired until a kernel that ran past its timeout ends");
    return held;
}

void GpuScheduler::dispose_of(std::unique_ptr<PinnedBlock> block) {
    const auto held = pass_gate();
    retirement_.dispose_of(std::move(block));
}

void GpuScheduler::merge(std::span<const Kernel* const> kernels) {
    if (!planner_.merges()) return;
    const auto held = pass();
    planner_.merger().add(kernels);
    planner_.merger().build();
}

void GpuScheduler::edit_pinned(const std::function<void(PinnedRanges&)>& edit) {
    const std::lock_guard lock(pinned_mutex_);
    edit(pinned_);
}

void GpuScheduler::work() {
    // Linux would otherwise let each nap run 50 µs over.
    prctl(PR_SET_TIMERSLACK, 1000);
    while (!stopping_) {
        try {
            if (TaskList* list = nullptr; mailbox_.pop(list)) {
                serve(*list);
            } else if (Slot& previous = slots_[1 - current_]; previous.list() != nullptr) {
                complete(previous, true);
            } else if (!stragglers_.is_empty()) {
                await(*stragglers_.ticket(), true);
                stragglers_.poll();
            } else {
                await_list();
            }
        } catch (...) {
            fail(std::current_exception());
        }
    }
}

void GpuScheduler::await_list() {
    const auto is_called = [this] { return has_mail() || stopping_; };
    if (is_retired()) {
        if (!doorbell_.wait_for(retirement_.pause(), is_called)) listener_.offer_return(index_, retirement_);
        return;
    }
    if (spin_until(list_spin, is_called)) return;
    is_roused_ = false;
    const auto is_woken = [&] { return is_called() || is_roused_; };
    if (!may_hold_spare_memory_) return doorbell_.wait([&] { return is_woken() || may_hold_spare_memory_; });
    if (doorbell_.wait_for(idle_after_, is_woken)) return;
    may_hold_spare_memory_ = false;
    has_been_idle_ = true;
    listener_.idle(index_);
}

void GpuScheduler::watch_for_idleness() {
    if (!may_hold_spare_memory_.exchange(true)) doorbell_.ring();
}

void GpuScheduler::serve(TaskList& list) {
    ListProgress::Turn turn(progress_, list.number);
    index_ = list.device;
    era_ = list.era;
    for (Straggler* straggler : list.stragglers) stragglers_.take(*straggler, list.number);
    may_hold_spare_memory_.store(true, std::memory_order_relaxed);
    if (std::exchange(has_been_idle_, false)) idle_after_ = std::min(4 * idle_after_, longest_idleness);
    if (failure_ && list.era == failed_era_) {
        list.error = failure_;
        listener_.reply(list, false);
        return stragglers_.fail(failure_);
    }
    if (!enqueue(list)) return retire(slots_[current_]);
    turn.succeed();
    if (options_.pipeline) current_ = 1 - current_;
    complete(slots_[current_], false);
}

bool GpuScheduler::enqueue(TaskList& list) {
    Slot& slot = slots_[current_];
    std::unique_lock gate(gate_, std::defer_lock);
    Slot& previous = slots_[1 - current_];
    if (previous.list() == nullptr) oldest_since_ = Clock::now();
    lull_.watch(list);
    adopted_.pin_for(list, *this, device_);
    slot.load(list);
    // Its prefixes can be on their way meanwhile, if all else has ended.
    if (previous.list() != nullptr && !previous.list()->prefixes.empty()) previous.complete();
    {
        const std::lock_guard lock(pinned_mutex_);
        planner_.avoid_sides(stragglers_.busy_sides());
        planner_.plan(list, slot.table_arena(), pinned_, previous.list() != nullptr);
    }
    slot.prepare();
    const Clock::time_point start = Clock::now();
    if (list.timeout != Clock::duration::zero()) gate.lock();
    while (Ticket* awaited = slot.enqueue()) {
        // A list bigger than the staging memory must not hold back the answer to the one before it.
        complete(previous, false);
        if (slot.awaits_guarded_launch() && !ends_within(*awaited, list.timeout)) {
            retirement_.begin(slot.guarded_ticket());
            return false;
        }
        await(*awaited, false);
    }
    if (gate) gate.unlock();
    enqueueing_[current_] = {start, Clock::now()};
    if (!list.stragglers.empty()) stragglers_.launch(current_, slot.end_of_kernels());
    if (list.has_natives) {
        list.released_tasks = SIZE_MAX;
        listener_.enqueued(list);
    }
    if (planner_.take_wish_to_merge()) listener_.wishes_to_merge(index_);
    return true;
}

bool GpuScheduler::ends_within(Ticket& ticket, Clock::duration limit) {
    const auto comes_true = [](Clock::duration patience, const auto& is_over) {
        const Clock::time_point start = Clock::now();
        for (Clock::duration waited{}; !is_over(); waited = Clock::now() - start) {
            if (waited >= patience) return false;
            if (waited >= list_spin)
                std::this_thread::sleep_for(std::min({waited / 32, longest_nap, patience - waited}));
        }
        return true;
    };
    comes_true(longest_preparation, [&] { return ticket.has_begun(); });
    return comes_true(limit, [&] { return ticket.has_ended(); });
}

void GpuScheduler::retire(Slot& slot) {
    TaskList& list = slot.unload();
    list.has_expired = true;
    list.error = failure_ = std::make_exception_ptr(Timeout("a kernel ran past its timeout"));
    failed_era_ = list.era;
    listener_.reply(list, false);
}

void GpuScheduler::complete(Slot& slot, bool yields) {
    if (slot.list() == nullptr) return;
    bool has_told = waits_asleep_ || !yields;
    while (Ticket* awaited = slot.complete()) {
        const std::uint64_t left = has_told ? 0 : slot.bytes_of_last_download(*awaited);
        if (left >= MiB && left <= 128 * MiB && !std::exchange(has_told, true)) listener_.nearly_done();
        if (!await(*awaited, yields)) return;
    }
    const Clock::time_point now = Clock::now();
    const auto seconds_in = [](Clock::duration time) { return std::chrono::duration<float>(time).count(); };
    const auto [start, end] = enqueueing_[&slot - slots_.data()];
    // One that ran beside the list before it would otherwise seem to have taken no time.
    slot.list()->device_seconds = seconds_in(now - (slot.list()->has_overtaken ? end : std::max(oldest_since_, end)));
    slot.list()->seconds = seconds_in(now - std::exchange(oldest_since_, now));
    planner_.completed(*slot.list(), seconds_in(end - start));
    TaskList& list = slot.unload();
    stragglers_.follow_answer(list.number);
    listener_.reply(list, !has_mail() && slots_[0].list() == nullptr && slots_[1].list() == nullptr);
    stragglers_.poll();
}

bool GpuScheduler::await(Ticket& ticket, bool yields) {
    const auto is_called = [&] { return yields && has_mail(); };
    if (waits_asleep_) {
        if (is_called()) return false;
        ticket.wait();
        return true;
    }
    // The driver's own wait would burn a core, and could not be left for a new list.
    const Clock::time_point start = Clock::now();
    const auto is_over = [&] {
        // It yields only while it waits for the newest list.
        TaskList* const newest = yields ? slots_[1 - current_].list() : nullptr;
        if (newest != nullptr && lull_.releases(*newest, std::max(oldest_since_, enqueueing_[1 - current_].end)))
            listener_.enqueued(*newest);
        if (is_called() || ticket.has_ended()) return true;
        stragglers_.poll();
        return false;
    };
    if (!spin_until(ticket_spin, is_over)) {
        while (!is_over()) doorbell_.wait_for(std::min((Clock::now() - start) / 128, longest_nap), is_called);
    }
    return !is_called();
}

void GpuScheduler::fail(const std::exception_ptr& error) {
    device_.drain();
    images_.clear();
    failure_ = error;
    failed_era_ = era_;
    Slot* older = &slots_[0];
    Slot* newer = &slots_[1];
    if (older->list() != nullptr && newer->list() != nullptr && newer->list()->number < older->list()->number) {
        std::swap(older, newer);
    }
    for (Slot* slot : {older, newer}) {
        if (slot->list() == nullptr) continue;
        TaskList& list = slot->unload();
        list.error = error;
        listener_.reply(list, false);
    }
    stragglers_.fail(error);
}

} // namespace ceria::detail

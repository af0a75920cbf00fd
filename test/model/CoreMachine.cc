#include "CoreMachine.h"

#include "api/Preparation.h"
#include "api/Runtime.h"
#include "gpu/ImageCache.h"
#include "gpu/Planner.h"
#include "gpu/Slot.h"

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <utility>
#include <vector>

namespace ceria::model {

namespace {

using detail::TaskList;
using State = detail::Task::State;

/// One device's lists on their way through its slots.
class Pipeline {
public:
    Pipeline(detail::Device& device, const detail::DeviceLimits& limits, const Setup& setup)
        : depth_(setup.pipeline ? detail::slot_count : 1), planner_(device, limits, setup.fuse),
          images_(device, limits, setup.device_memory), staging_(device) {
        for (std::size_t slot = 0; slot < depth_; ++slot)
            slots_.emplace_back(slot, device, images_, staging_, crew_, limits.works_in_place);
    }

    void send(TaskList& list) {
        // Core holds the next list back behind the others until their reply.
        if (list.number % 4 != 0) list.released_tasks = SIZE_MAX;
        mailbox_.push_back(&list);
    }

    void enqueue_next() {
        complete_up_to(enqueued_ + 1 - std::min(depth_, enqueued_ + 1));
        detail::Slot& slot = slots_[enqueued_ % depth_];
        slot.load(*mailbox_.front());
        planner_.plan(*slot.list(), slot.table_arena(), {}, completed_ != enqueued_);
        slot.prepare();
        if (planner_.take_wish_to_merge()) planner_.merger().build();
        mailbox_.pop_front();
        while (detail::Ticket* ticket = slot.enqueue()) {
            complete_up_to(enqueued_);
            ticket->wait();
        }
        ++enqueued_;
    }

    /// The oldest list that Core has not heard of, which must have been enqueued.
    TaskList& answer_next() {
        complete_up_to(++answered_);
        TaskList& list = *complete_.front();
        complete_.pop_front();
        return list;
    }

    void complete_all() { complete_up_to(enqueued_); }

private:
    void complete_up_to(std::size_t count) {
        for (; completed_ < count; ++completed_) {
            detail::Slot& slot = slots_[completed_ % depth_];
            while (detail::Ticket* ticket = slot.complete()) ticket->wait();
            complete_.push_back(&slot.unload());
        }
    }

    std::size_t depth_;
    detail::Planner planner_;
    detail::ImageCache images_;
    detail::StagingPool staging_;
    detail::CopyCrew crew_{[](std::size_t /*shares*/) {}, [] { return true; }};
    std::deque<detail::Slot> slots_;
    std::deque<TaskList*> mailbox_;
    std::deque<TaskList*> complete_;
    std::size_t enqueued_ = 0;
    std::size_t completed_ = 0;
    std::size_t answered_ = 0;
};

detail::Runtime& runtime_of(TaskManager& manager) {
    const HTask unused = manager.create_sync_task();
    unused.cancel();
    return *task_of(unused).runtime;
}

class CoreMachine final : public Machine, detail::Dispatcher, detail::Employer {
public:
    explicit CoreMachine(const Setup& setup)
        : Machine(setup), setup_(setup), runtime_(runtime_of(manager())), random_(setup.script_seed),
          core_(*this, setup.cpu_workers, {setup.pipeline ? detail::slot_count : 1, setup.device_memory}) {}

    ~CoreMachine() override {
        while (step()) {
        }
    }

    void spawn(HTask& handle) override {
        detail::Task& task = task_of(handle);
        detail::Frame* const frame = detail::Frame::current(runtime_);
        detail::prepare(task, runtime_.registry(), setup_.cpu_workers, frame);
        if (frame != nullptr) frame->task.has_spawned = true;
        if (frame != nullptr && task.parent != nullptr) {
            task.lineage.order = frame->next_order(core_.graph().next_serial());
            ++frame->spawned;
        }
        ++task.handles;
        task.state = State::spawned;
        core_.admit(task);
        if (below(2) == 0) core_.start_ready();
        // The workers now keep up with the program, and now fall far behind.
        if (below(20) == 0) haste_ = std::size_t{1} << below(5);
        for (std::size_t events = below(haste_); events != 0 && step();) --events;
    }

    void wait(const HTask& handle) override {
        while (!has_ended(handle)) let_others_work();
        const detail::Task& task = task_of(handle);
        if (task.failure) core_.awareness().throw_from_wait(task.failure);
        done(handle);
        if (task.error) std::rethrow_exception(task.error.get());
    }

    bool done(const HTask& handle) override {
        if (!has_ended(handle)) return false;
        core_.awareness().show(task_of(handle).live_trail());
        return true;
    }

    bool has_ended(const HTask& handle) override {
        while (task_of(handle).state == State::relayed) let_others_work();
        return task_of(handle).state == State::ended;
    }

    void wait_all() override {
        core_.close_epoch();
        for (++epoch_; !core_.completions().is_drained(epoch_);) let_others_work();
        if (const auto error = core_.completions().report(core_.completions().ungrouped(), epoch_, true))
            std::rethrow_exception(error.get());
    }

    std::vector<TaskFailure> failures() override {
        std::vector<TaskFailure> all;
        for (const auto& failure : core_.completions().ungrouped().reported) all.push_back(failure->report());
        return all;
    }

    Stats stats() override { return core_.stats(); }

    void let_others_work() override {
        const std::uint64_t ended = core_.tasks_ended();
        if (step() || core_.tasks_ended() != ended) return;
        std::fputs("Core awaits no answer, but has not ended a task that the program waits for\n", stderr);
        std::abort();
    }

private:
    /// Takes one of the events that are due. Returns false if there is none.
    bool step() {
        if (events_.empty() || below(2) == 0) core_.advance();
        runtime_.tasks().give(freed_);
        if (events_.empty()) return false;
        std::swap(events_[below(events_.size())], events_.back());
        const std::function<void()> event = std::move(events_.back());
        events_.pop_back();
        event();
        return true;
    }

    void run_on_host(detail::Task& task) override {
        events_.emplace_back([this, &task] { run(task); });
    }

    void run(detail::Task& task) {
        if (detail::is_split(task)) task.share_among(1);
        detail::execute(task, task.where == IO_ANY ? IO_ANY : cpu(0), *this);
        task.seconds = some_time();
        if (task.may_relay && task.phase == detail::Task::Phase::function && !task.error && !task.has_spawned) {
            task.state = State::relayed;
            for (detail::Task* follower : task.relay.pass_on()) {
                if (follower->relay.unblock()) run_on_host(*follower);
            }
        }
        events_.emplace_back([this, &task] { core_.returned(task); });
    }

    void find_devices() override {
        events_.emplace_back([this] { core_.devices_found(runtime_.devices().find(), {}, nullptr); });
    }

    void build(std::uint16_t device, const detail::KernelEntry& kernel) override {
        events_.emplace_back([this, device, &kernel] {
            detail::Build build;
            build.device = device;
            build.program_index = kernel.program;
            build.limits = runtime_.devices().open(device);
            build.program = &runtime_.devices().build(device, *kernel.source);
            core_.built(build);
        });
    }

    void grow(const detail::Growth& growth) override {
        events_.emplace_back([this, growth] {
            runtime_.devices().grow(growth);
            core_.grown(growth.device, nullptr);
        });
    }

    void send(TaskList& list) override {
        const std::uint16_t device = list.device;
        detail::DeviceSet& devices = runtime_.devices();
        Pipeline& pipeline =
            pipelines_.try_emplace(device, devices.device(device), devices.open(device), setup_).first->second;
        pipeline.send(list);
        events_.emplace_back([this, device, &pipeline] {
            pipeline.enqueue_next();
            events_.emplace_back([this, device, &pipeline] { answer(device, pipeline.answer_next()); });
            if (below(2) == 0) events_.emplace_back([&pipeline] { pipeline.complete_all(); });
        });
    }

    void answer(std::uint16_t device, TaskList& list) {
        list.seconds = some_time();
        for (detail::Command& command : list.graph.commands) {
            if (auto* const invocation = command.invocation()) invocation->seconds = some_time();
        }
        core_.replied(device);
        if (below(16) == 0) core_.trim(device);
    }

    void publish_end(detail::Task& task) override {
        detail::TaskPool::release_waits(task, freed_);
        task.state = State::ended;
        detail::TaskPool::release(task, freed_);
    }

    std::exception_ptr begin_post(detail::Task& task) override {
        core_.awareness().begin_post(task);
        return task.error.get();
    }
    void dispose(std::shared_ptr<void> /*storage*/) override {}
    void watch_for_idleness(std::uint16_t /*device*/) override {}
    void drop_counts(detail::BufferState& /*buffer*/, std::uint64_t /*count*/) override {}
    void wake_waiters(const void* /*subject*/) override {}

    std::size_t below(std::size_t limit) { return random_() % limit; }
    /// From 1 µs to 4 ms, so that `ANY` goes every way.
    float some_time() { return 1e-6F * static_cast<float>(1U << below(13)); }

    Setup setup_;
    detail::Runtime& runtime_;
    std::mt19937 random_;
    std::size_t haste_ = 1;
    std::uint64_t epoch_ = 0;
    std::vector<std::function<void()>> events_;
    std::vector<detail::Task*> freed_;
    std::map<std::uint16_t, Pipeline> pipelines_;
    detail::Core core_;
};

} // namespace

std::unique_ptr<Machine> make_core_machine(const Setup& setup) {
    return std::make_unique<CoreMachine>(setup);
}

} // namespace ceria::model

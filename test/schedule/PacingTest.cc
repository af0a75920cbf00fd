// How much work is written into a device's lists, and so is beyond the reach of a cancel or a priority.

#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"
#include "schedule/Pacer.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace pacing_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;
using detail::KernelTime;
using detail::Load;

namespace {

/// The Pacer of a card, which is told how long each list took.
struct Card {
    Card() {
        detail::DeviceLimits limits{};
        limits.compute_units = 100;
        limits.groups_at_once = 1000;
        pacer.fit_to(limits, true);
    }

    void answer(float seconds) {
        detail::TaskList list;
        list.device_seconds = seconds;
        pacer.learn(list);
    }
    void run_alone(KernelTime& kernel, float seconds) {
        pacer.add({&kernel});
        pacer.close(1, false);
        answer(seconds);
    }
    /// The first run may have included a build.
    void measure(KernelTime& kernel, float seconds) {
        run_alone(kernel, seconds);
        run_alone(kernel, seconds);
    }
    /// Returns how many such tasks the list took.
    int fill_list(const Load& load) {
        int tasks = 0;
        for (; tasks == 0 || pacer.fits(load); ++tasks) pacer.add(load);
        pacer.close(1, false);
        return tasks;
    }

    detail::Pacer pacer;
};

/// A flood of kernels that take 2 ms each, which a scripted device has measured and not yet begun.
struct Flood {
    static constexpr int tasks = 300;
    /// A few lists of one or two tasks.
    static constexpr int most_beyond_reach = 16;

    Flood() {
        script.limits.compute_units = script.limits.groups_at_once = 1;
        script.kernels = {{"slow", "p",
                           [this](const ScriptedCall& /*call*/) {
                               std::this_thread::sleep_for(2ms);
                               ++started;
                           }},
                          {"urgent", "p", [this](const ScriptedCall& /*call*/) { before_urgent = started.load(); }}};
        script.on_call = [this](const std::string& line) {
            if (is_shut && line.starts_with("launch")) gate.pass();
        };
        manager.emplace(plain_config(), script.backend());
        manager->gpu_register_source(0, "plain", "slow");
        manager->gpu_register_source(1, "plain", "urgent");
        words = manager->allocate<Word>(tasks);
        for (int i = 0; i < 6; ++i) manager->create_task(i % 2, inout(words)).NDrange({1}).spawn().wait();
        started = 0;
        is_shut = true;
    }

    template <class Finish>
    void spawn(TaskGroup& group, bool is_chain, Finish finish) {
        for (int i = 0; i < tasks; ++i)
            finish(group.create_task(0, inout(words.slice(is_chain ? 0 : i, 1))).NDrange({1})).spawn();
    }

    Script script;
    Gate gate;
    std::atomic<bool> is_shut = false;
    std::atomic<int> started = 0;
    std::atomic<int> before_urgent = 0;
    std::optional<TaskManager> manager;
    Buffer<Word> words;
};

HTask as_it_is(HTask task) {
    return task;
}

} // namespace

TEST_CASE_METHOD(Card,
                 "a list takes as many tasks as fill a quarter of a millisecond, by what they were seen to take") {
    KernelTime kernel;
    const int unmeasured = fill_list({&kernel});
    CHECK((unmeasured >= 63 && unmeasured <= 64));
    answer(1);
    CHECK_FALSE(kernel.is_measured);
    run_alone(kernel, 20e-6F);
    CHECK(fill_list({&kernel}) == 13);
    const int narrow = fill_list({&kernel, 0.01F});
    CHECK((narrow > 1300 && narrow < 1400));
    CHECK(fill_list({&kernel, 100}) == 1);
}

TEST_CASE_METHOD(Card, "a short task shares its list with no long one, nor with one that has not been measured") {
    KernelTime tiny;
    KernelTime slow;
    KernelTime unknown;
    measure(tiny, 5e-6F);
    measure(slow, 0.1F);
    pacer.add({&tiny});
    CHECK(pacer.fits({&tiny}));
    CHECK_FALSE(pacer.fits({&slow, 1e-6F}));
    CHECK_FALSE(pacer.fits({&unknown}));
    pacer.close(1, false);

    pacer.add({&slow});
    CHECK(pacer.fits({&tiny}));
    CHECK(pacer.fits({&unknown}));
}

TEST_CASE_METHOD(Card, "lists are written only until half a millisecond waits behind the one that runs") {
    KernelTime kernel;
    measure(kernel, 100e-6F);
    int lists = 0;
    for (; !pacer.is_ahead() && lists < 10; ++lists) fill_list({&kernel});
    CHECK(lists == 3);
    answer(300e-6F);
    CHECK_FALSE(pacer.is_ahead());
}

TEST_CASE_METHOD(Flood, "a cancel reaches all of a flood but the next few kernels") {
    TaskGroup group(*manager);
    spawn(group, GENERATE(false, true), as_it_is);
    manager->create_task([] {}).spawn().wait();
    group.cancel();
    gate.open();
    static_cast<void>(message_of<Cancelled>([&] { group.wait(); }));
    CHECK(started > 0);
    CHECK(started <= most_beyond_reach);
}

TEST_CASE_METHOD(Flood, "a deadline reaches all of a flood but the next few kernels") {
    const auto deadline = std::chrono::steady_clock::now() + 150ms;
    TaskGroup group(*manager);
    spawn(group, false, [&](HTask task) { return task.set_deadline(deadline); });
    std::this_thread::sleep_until(deadline);
    gate.open();
    CHECK_THROWS_AS(group.wait(), Error);
    CHECK(started <= most_beyond_reach);
}

TEST_CASE_METHOD(Flood, "an urgent kernel waits for only the next few of a flood") {
    TaskGroup group(*manager);
    spawn(group, GENERATE(false, true), as_it_is);
    const Buffer<Word> own = manager->allocate<Word>(1);
    const HTask urgent = manager->create_task(1, inout(own)).NDrange({1}).set_priority(1).spawn();
    manager->create_task([] {}).spawn().wait();
    gate.open();
    group.wait();
    urgent.wait();
    CHECK(started == tasks);
    CHECK(before_urgent <= most_beyond_reach);
}

} // namespace pacing_test

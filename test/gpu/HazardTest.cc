// Orders of events, and faults, under which a device could give wrong bytes.

#include "Catch.h"
#include "gpu/Rig.h"

#include <algorithm>
#include <atomic>
#include <memory_resource>
#include <span>
#include <vector>

namespace hazard_test {

using namespace ceria;
using namespace ceria::test;

TEST_CASE("one kernel under two commands keeps each task's own ND-range") {
    Words few(64);
    Words many(1024);
    Rig rig;
    rig.stop_at("build");
    TaskManager& manager = rig.start();
    manager.gpu_register_source(Slow + 1, "plain", "first");
    rig.task(First, few).spawn();
    manager.create_task(Slow + 1, inout(many)).NDrange({many.size()}).spawn();
    rig.settle();
    rig.release.open();
    manager.wait_all();
    CHECK(few == Words(64, 1));
    CHECK(many == Words(1024, 1));
}

TEST_CASE("an older download never lands on top of a newer one") {
    const bool is_pinned = GENERATE(true, false);
    Rig rig;
    rig.script.is_prompt = true;
    rig.stop_at("download");
    TaskManager& manager = rig.start();
    // The second task's result needs no unpacking, or is so large that some must be unpacked early.
    std::pmr::vector<std::uint32_t> words(is_pinned ? 100'000 : 18'000'000,
                                          is_pinned ? manager.pinned_memory() : std::pmr::new_delete_resource());
    rig.task(First, std::span(words).first(4)).spawn();
    rig.stopped.pass();
    rig.task(First, words).NDrange({8}).spawn();
    rig.settle();
    rig.release.open();
    manager.wait_all();
    CHECK(Words(&words[3], &words[5]) == Words{2, 1});
}

TEST_CASE("a list that only downloads waits for the kernels of the list before it") {
    Words big(100'000);
    std::uint32_t value = 4;
    std::uint32_t seen = 0;
    Gate big_may_start;
    Gate value_may_start;
    Gate reader_may_start;
    Rig rig;
    rig.script.is_prompt = true;
    rig.script.kernels.push_back({"read", "pv", [](const ScriptedCall& call) { *call.words(0) = call.value(1); }});
    rig.stop_at("launch second");
    TaskManager& manager = rig.start();
    manager.gpu_register_source(Slow + 1, "plain", "read");
    const auto after = [&](Gate& gate) {
        return manager.create_task([&gate] { gate.pass(); }).set_cpu(IO_ANY).spawn();
    };

    // Later writers keep both results on the device, until a reader of each fetches them in one list.
    const HTask late = after(reader_may_start);
    const HTask big_is_written = rig.task(First, big).wait_for(after(big_may_start)).spawn();
    rig.task(First, big).NDrange({0}).wait_for(late).spawn();
    rig.task(Second, {&value, 1}).wait_for(after(value_may_start)).spawn();
    manager.create_task(Slow + 1, overwrite(seen), in(value)).no_NDrange().wait_for(late).spawn();
    rig.task(First, {&value, 1}).spawn();
    rig.settle();
    big_may_start.open();
    big_is_written.wait();
    value_may_start.open();
    rig.stopped.pass();
    reader_may_start.open();
    late.wait();
    rig.settle();
    rig.release.open();
    manager.wait_all();
    CHECK(seen == 5);
    CHECK(big == Words(big.size(), 1));
}

TEST_CASE("what a post or a CPU function does to its own ranges is seen by later kernels") {
    Words x{1};
    Words y{0};
    Words z{0};
    Gate spawned;
    Rig rig;
    rig.script.kernels.push_back({"copy", "pp", [](const ScriptedCall& call) { *call.words(1) = *call.words(0); }});
    TaskManager& manager = rig.start();
    manager.gpu_register_source(Slow + 1, "plain", "copy");
    const auto copy = [&](Words& from, Words& to) {
        return manager.create_task(Slow + 1, in(from), inout(to)).no_NDrange();
    };

    SECTION("a post edits the output") {
        copy(x, y).set_post([&] { y[0] = 7; }).spawn();
        copy(y, z).spawn();
    }
    SECTION("the post of a CPU task that runs nothing edits the output") {
        copy(x, y).wait_for(manager.create_task([&] { spawned.pass(); }).spawn()).spawn();
        manager.create_task([](std::span<std::uint32_t>) {}, inout(y)).NDrange({0}).set_post([&] { y[0] = 7; }).spawn();
        copy(y, z).spawn();
        rig.settle();
        spawned.open();
    }
    SECTION("a post refills the input") {
        copy(x, y).set_post([&] { x[0] = 7, copy(x, z).spawn(); }).spawn();
    }
    SECTION("the last reader is a CPU function, which hands the input back before it ends") {
        Gate refilled;
        const auto refill = [&](std::span<const std::uint32_t>, std::span<const std::uint32_t>) {
            x[0] = 7;
            refilled.open();
            spawned.pass();
        };
        copy(x, y).spawn();
        const HTask reader = manager.create_task(refill, in(x), in(y)).spawn();
        refilled.pass();
        copy(x, z).spawn().wait();
        spawned.open();
        reader.wait();
    }
    manager.wait_all();
    CHECK(z == Words{7});
}

TEST_CASE(
    "a CPU task that is skipped after it was handed to the workers leaves a kernel's result, or reports its loss") {
    Words words(4);
    int input = 0;
    Gate gate;
    Rig rig;
    const bool loses_it = GENERATE(false, true);
    rig.script.on_call = [&](const std::string& line) {
        if (line.starts_with("build")) rig.release.pass();
        if (line.starts_with("download") && loses_it) throw DeviceError("bus fault");
    };
    TaskManager& manager = rig.start();
    const auto fail = [&](int&) {
        gate.pass();
        throw std::domain_error("planned");
    };
    manager.create_task(fail, inout(input)).spawn();
    rig.task(First, words).spawn();
    // It runs nothing, and passes the write-back on.
    const HTask empty = rig.task(First, words).NDrange({0}).spawn();
    const HTask skipped =
        manager.create_task([](int, std::span<std::uint32_t>) {}, in(input), overwrite(words)).spawn();
    rig.settle();
    rig.release.open();
    empty.wait();
    // Time for the fetch, so that the task is handed over before its predecessor fails.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    gate.open();
    CHECK_THROWS_AS(manager.wait_all(), std::domain_error);
    if (loses_it) {
        CHECK_HOLDS(message_of<DeviceError>([&] { skipped.wait(); }), "bus fault");
    } else {
        CHECK(words == Words(4, 1));
    }
}

TEST_CASE("a result that a fault loses is reported by the task that owed it") {
    Words words(4);
    Gate gate;
    Rig rig;
    std::atomic<bool> has_failed = false;
    rig.script.on_call = [&](const std::string& line) {
        if (line.starts_with("download") && !has_failed.exchange(true)) throw DeviceError("planned");
    };
    TaskManager& manager = rig.start();
    rig.task(First, words).wait_for(manager.create_task([&] { gate.pass(); }).spawn()).spawn();
    manager.create_task(First, overwrite(words)).NDrange({0}).spawn();
    rig.settle();
    gate.open();
    CHECK_HOLDS(message_of<DeviceError>([&] { manager.wait_all(); }), "planned");
    CHECK_NOTHROW(rig.task(First, words).spawn().wait());
}

TEST_CASE("a work-group above the reported limit is tried, and a refusal fails that task alone") {
    Words fits(512);
    Words original_only(768);
    Words too_big(1024);
    Rig rig;
    rig.script.largest_rewritten_group = 512;
    rig.script.largest_original_group = 768;
    TaskManager& manager = rig.start();
    const auto spawn = [&](Words& words) {
        return rig.task(First, words).NDrange({words.size()}, {words.size()}).spawn();
    };
    const HTask refused = spawn(too_big);
    const HTask dependant = rig.task(First, too_big).spawn();
    for (int round = 0; round < 2; ++round) {
        spawn(fits).wait();
        spawn(original_only).wait();
    }
    CHECK_HOLDS(message_of<ArgumentError>([&] { refused.wait(); }), "in work-groups of {1024}");
    CHECK_THROWS_AS(dependant.wait(), Skipped);
    CHECK(fits == Words(512, 2));
    CHECK(original_only == Words(768, 2));
    CHECK(manager.stats().launches == 4);
}

TEST_CASE("a task over the device's budget goes to its CPU function, or is OutOfMemory") {
    Config config = plain_config();
    config.device_memory = 4096;
    Words big(2000);
    Rig rig;
    TaskManager& manager = rig.start(config);
    CHECK_HOLDS(message_of<OutOfMemory>([&] { rig.task(First, big).spawn().wait(); }), "budget is 4096");
    manager.register_task(First, [](std::span<std::uint32_t> words) { std::ranges::fill(words, 7); });
    rig.task(First, big).spawn().wait();
    CHECK(big == Words(2000, 7));
    CHECK_THROWS_AS(rig.task(First, big).set_cpu(GPU_ANY).spawn().wait(), OutOfMemory);
}

TEST_CASE("whichever device call fails, each array is right or reported, and the device works again") {
    bool has_failed = true;
    for (int failing_call = 0; has_failed; ++failing_call) {
        CAPTURE(failing_call);
        std::vector<Words> arrays(4, Words(8));
        std::atomic<int> calls = 0;
        std::atomic<bool> was_allocation = false;
        Rig rig;
        rig.script.limits.max_allocation = 4096;
        rig.script.on_call = [&](const std::string& line) {
            // A failure of these three fails every task that was waiting for it.
            if (line.starts_with("find") || line.starts_with("open") || line.starts_with("build")) return;
            if (calls++ == failing_call) {
                was_allocation = line.starts_with("arena");
                throw DeviceError("planned");
            }
        };
        TaskManager& manager = rig.start();
        manager.register_task(First, [](std::span<std::uint32_t> words) {
            for (std::uint32_t& word : words) ++word;
        });
        std::vector<HTask> last(arrays.size());
        for (int link = 0; link < 5; ++link) {
            for (std::size_t i = 0; i < arrays.size(); ++i) {
                last[i] =
                    rig.task(First, arrays[i]).set_cpu(link == static_cast<int>(i) + 1 ? CPU_ANY : GPU_ANY).spawn();
            }
        }
        try {
            manager.wait_all();
        } catch (const Error& error) {
            CHECK_HOLDS(error.what(), "planned");
        }
        has_failed = calls.exchange(failing_call + 1) > failing_call;
        // A smaller arena is tried in place of one that could not be had.
        if (!was_allocation) CHECK(manager.failures().empty() != has_failed);
        for (std::size_t i = 0; i < arrays.size(); ++i) {
            try {
                last[i].wait();
                CHECK(arrays[i] == Words(8, 5));
            } catch (const Error& error) {
                CHECK_HOLDS(error.what(), "planned");
            }
            std::ranges::fill(arrays[i], 10);
            rig.task(First, arrays[i]).spawn().wait();
            CHECK(arrays[i] == Words(8, 11));
        }
    }
}

} // namespace hazard_test

#include "Catch.h"
#include "Gate.h"
#include "ScriptedDevice.h"

#include <algorithm>
#include <atomic>
#include <memory_resource>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

using namespace ceria;
using namespace ceria::test;

namespace {

using Words = std::vector<std::uint32_t>;
using Lines = std::vector<std::string>;

enum Command { First, Second, Slow };

void increment(const ScriptedCall& call) {
    for (std::size_t i = 0; i < call.items; ++i) ++call.words(0)[i];
}

/// A manager on one scripted device, whose kernels add one to each word.
struct Rig {
    Rig() { script.kernels = {{"first", "p", increment}, {"second", "p", increment}}; }

    TaskManager& start(const Config& config = plain_config()) {
        manager.emplace(config, script.backend());
        manager->gpu_register_source(First, "plain", "first");
        manager->gpu_register_source(Second, "plain", "second");
        manager->gpu_register_source(Slow, "slow", "first");
        return *manager;
    }

    HTask task(Command command, std::span<std::uint32_t> words) {
        return manager->create_task(command, inout(words)).NDrange({words.size()});
    }

    /// Stops the calling thread at the first call whose line starts so, until `release` opens.
    void stop_at(const std::string& start) {
        script.on_call = [this, start](const std::string& line) {
            if (!line.starts_with(start) || has_stopped.exchange(true)) return;
            stopped.open();
            release.pass();
        };
    }

    /// Has Core read all that has been spawned.
    void settle() { static_cast<void>(manager->stats()); }

    Script script;
    Gate stopped;
    Gate release;
    std::atomic<bool> has_stopped = false;
    std::optional<TaskManager> manager;
};

} // namespace

TEST_CASE("list N is enqueued before list N-1 is awaited, unless the pipeline is off") {
    Config config = plain_config();
    config.pipeline = GENERATE(true, false);
    Words a(4);
    Words b(4);
    Rig rig;
    rig.stop_at("launch first");
    TaskManager& manager = rig.start(config);

    rig.task(First, a).spawn();
    rig.stopped.pass();
    rig.task(Second, b).spawn();
    rig.settle();
    rig.release.open();
    manager.wait_all();

    const Lines overlapped{"launch first x1", "launch second x1", "wait for first", "wait for second"};
    const Lines in_turn{"launch first x1", "wait for first", "launch second x1", "wait for second"};
    CHECK(rig.script.log({"launch", "wait"}) == (config.pipeline ? overlapped : in_turn));
    CHECK(manager.stats().lists == 2);
    CHECK(a == Words(4, 1));
    CHECK(b == Words(4, 1));
}

TEST_CASE("a lone task is answered without a second list, and without a wait") {
    Words a(4);
    Rig rig;
    TaskManager& manager = rig.start();
    const HTask task = rig.task(First, a).spawn();
    REQUIRE(eventually([&] { return task.done(); }));
    CHECK(a == Words(4, 1));
    CHECK(rig.script.log({"upload", "launch", "download", "wait"}) ==
          Lines{"upload 16", "launch first x1", "download 16", "wait for first"});
    CHECK(manager.stats().lists == 1);
}

TEST_CASE("a flood of small tasks shares one copy each way, and one launch if it may fuse") {
    Config config = plain_config();
    config.fuse = GENERATE(true, false);
    std::vector<Words> arrays(100, Words(32));
    Rig rig;
    rig.stop_at("build");
    TaskManager& manager = rig.start(config);
    for (Words& array : arrays) rig.task(First, array).spawn();
    rig.settle();
    rig.release.open();
    manager.wait_all();

    const Lines copies = rig.script.log({"upload", "download"});
    if (config.fuse) {
        CHECK(copies == Lines{"upload 12800", "upload 800", "download 12800"});
        CHECK(rig.script.log({"launch"}) == Lines{"launch first x100"});
    } else {
        CHECK(copies == Lines{"upload 12800", "download 12800"});
        CHECK(manager.stats().launches == 100);
    }
    CHECK(arrays == std::vector<Words>(100, Words(32, 1)));
}

TEST_CASE("chains stay on the device, download only their last results, and fuse link by link") {
    std::vector<Words> arrays(3, Words(32));
    Rig rig;
    rig.stop_at("build");
    TaskManager& manager = rig.start();
    for (Words& array : arrays) {
        for (int link = 0; link < 50; ++link) rig.task(First, array).spawn();
    }
    rig.settle();
    rig.release.open();
    manager.wait_all();

    const Stats stats = manager.stats();
    CHECK(stats.lists == 1);
    CHECK(stats.launches == 50);
    CHECK(stats.bytes_uploaded == 3 * 128);
    CHECK(stats.bytes_downloaded == 3 * 128);
    CHECK(arrays == std::vector<Words>(3, Words(32, 50)));
}

TEST_CASE("a build stalls neither other kernels nor CPU tasks, and runs once for a source") {
    Words a(4);
    Words b(4);
    Rig rig;
    rig.stop_at("build slow");
    TaskManager& manager = rig.start();
    const HTask slow = rig.task(Slow, a).spawn();
    rig.stopped.pass();
    rig.task(First, b).spawn();
    rig.task(Second, b).spawn().wait();
    manager.create_task([](std::span<std::uint32_t> words) { words[0] = 9; }, inout(b)).spawn().wait();
    CHECK_FALSE(slow.done());
    rig.release.open();
    manager.wait_all();
    CHECK(b == Words{9, 2, 2, 2});
    CHECK(a == Words(4, 1));
    CHECK(manager.stats().programs_built == 2);
}

TEST_CASE("devices are not looked for until a task needs one, and warm_up builds everything") {
    Rig rig;
    TaskManager& manager = rig.start();
    manager.create_task([] {}).spawn().wait();
    CHECK(rig.script.log({""}).empty());
    manager.warm_up();
    CHECK(rig.script.log({""}) == Lines{"find", "build plain", "build slow"});
    Words a(4);
    rig.task(Slow, a).spawn().wait();
    CHECK(manager.stats().programs_built == 2);
}

TEST_CASE("a range larger than the staging memory passes through it in pieces") {
    Words big(20'000'000);
    std::iota(big.begin(), big.end(), 0);
    Rig rig;
    rig.start();
    rig.task(First, big).spawn().wait();
    std::uint32_t expected = 0;
    CHECK(std::all_of(big.begin(), big.end(), [&](std::uint32_t word) { return word == ++expected; }));
    CHECK(rig.script.log({"upload"}).size() == 20);
    CHECK(rig.script.log({"pin"}).size() == 32);
}

TEST_CASE("pinned memory is copied with no staging") {
    Rig rig;
    TaskManager& manager = rig.start();
    std::pmr::vector<std::uint32_t> words(2'000'000, 4, manager.pinned_memory());
    const std::pmr::vector<std::uint32_t> small(3, 4, manager.pinned_memory());
    rig.task(First, words).spawn().wait();
    CHECK(std::count(words.begin(), words.end(), 5) == 2'000'000);
    CHECK(rig.script.log({"pin", "upload", "download"}) == Lines{"pin 8000128", "upload 8000000", "download 8000000"});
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
        Rig rig;
        rig.script.limits.max_allocation = 4096;
        rig.script.on_call = [&](const std::string& line) {
            if (!line.starts_with("find") && !line.starts_with("build") && calls++ == failing_call)
                throw DeviceError("planned");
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
        CHECK(manager.failures().empty() != has_failed);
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

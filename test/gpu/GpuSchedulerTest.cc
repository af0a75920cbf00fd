#include "Catch.h"
#include "gpu/Rig.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <memory_resource>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace gpu_scheduler_test {

using namespace ceria;
using namespace ceria::test;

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
        CHECK(copies == Lines{"upload 800", "upload 12800", "download 12800"});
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

TEST_CASE("the links of a chain on a large range share a stage, though each came as the range's last writer") {
    Words big(1'500'000);
    const std::vector<Words> steps(8, Words(32, 3));
    Rig rig;
    rig.script.kernels.push_back({"add", "pp", [](const ScriptedCall& call) { *call.words(0) += *call.words(1); }});
    rig.stop_at("launch first");
    TaskManager& manager = rig.start();
    constexpr int add = Slow + 1;
    manager.gpu_register_source(add, "plain", "add");
    rig.task(First, big).spawn();
    rig.stopped.pass();
    rig.task(Second, big).spawn();
    for (const Words& step : steps) {
        rig.settle();
        manager.create_task(add, inout(big), in(step)).NDrange({1}).spawn();
    }
    rig.settle();
    rig.release.open();
    manager.wait_all();

    CHECK(rig.script.log({"upload"}) == Lines{"upload 4194304", "upload 1805696", "upload 1024"});
    CHECK(big.front() == 2 + 8 * 3);
    CHECK(big.back() == 2);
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
    CHECK(rig.script.log({"find", "build", "launch"}) == Lines{"find", "build plain", "build slow"});
    CHECK_FALSE(rig.script.log({"pin"}).empty());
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

TEST_CASE("a view's bytes come with the list of the kernel that writes them") {
    Rig rig;
    TaskManager& manager = rig.start();
    const Buffer<std::uint32_t> buffer = manager.allocate<std::uint32_t>(4);
    const auto spawn = [&] { manager.create_task(First, inout(buffer)).NDrange({4}).spawn(); };
    spawn();
    manager.wait_all();
    const std::uint64_t lists = manager.stats().lists;
    rig.stop_at("launch");
    // The first two take the slots, and the third stays in the open list.
    for (int i = 0; i < 3; ++i) {
        spawn();
        rig.stopped.pass();
        rig.settle();
    }
    auto seen = std::async(std::launch::async, [&] { return buffer.read()[0]; });
    CHECK(eventually([&] { return manager.stats().unfinished == 4; }));
    rig.release.open();
    CHECK(seen.get() == 4);
    CHECK(manager.stats().lists == lists + 3);
}

} // namespace gpu_scheduler_test

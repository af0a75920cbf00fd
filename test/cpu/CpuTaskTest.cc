#include "Catch.h"
#include "Gate.h"
#include "ScriptedDevice.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

namespace cpu_task_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum class Command { only };

void add(int amount, std::span<int> numbers) noexcept {
    for (int& number : numbers) number += amount;
}

long fibonacci(TaskManager& manager, int n) {
    if (n < 2) return n;
    long a = 0;
    long b = 0;
    const auto part = [&manager](int m, long& result) { result = fibonacci(manager, m); };
    TaskGroup group(manager);
    group.create_task(part, n - 1, overwrite(a)).spawn();
    group.create_task(part, n - 2, overwrite(b)).set_cpu(n % 5 == 0 ? IO_ANY : ANY).spawn();
    group.wait();
    return a + b;
}

} // namespace

TEST_CASE("a CPU function takes values, spans, single objects and scratch memory") {
    struct alignas(64) Wide {
        std::array<double, 9> values;
    };
    const std::vector<float> x{1, 2, 3};
    std::ostringstream text;
    Wide wide{{0, 0, 0, 0, 0, 0, 0, 0, 4}};
    const short bias = 10;
    TaskManager manager(plain_config());
    const auto sum = [](double scale, std::span<const float> in, const Wide& w, long b, std::span<int> scratch,
                        std::ostringstream& out) {
        scratch[4] = static_cast<int>(scale * std::accumulate(in.begin(), in.end(), w.values[8]));
        out << scratch[4] + b;
    };
    HTask task = manager.create_task(sum, 2, in(x), wide, in(bias), local<int>(5), inout(text));
    wide.values[8] = 1000;
    task.spawn().wait();
    CHECK(text.str() == "30");

    std::array<int, 3> numbers{1, 2, 3};
    manager.register_task(1'000'000, add);
    manager.create_task(1'000'000, 5, local<char>(3), inout(numbers.data() + 1, 2)).spawn().wait();
    const auto last_to_first = [](std::span<int, 3> three) { three[0] = three[2]; };
    manager.create_task(last_to_first, inout(numbers)).spawn().wait();
    CHECK(numbers == std::array{8, 7, 8});
    CHECK_THROWS_AS(manager.create_task(last_to_first, inout(numbers.data(), 2)).spawn(), ArgumentError);
}

TEST_CASE("the indexed form reaches a SchedTask, with and without flip") {
    std::vector<int> x{1, 2, 3};
    std::vector<int> y(3);
    TaskManager manager(plain_config());
    manager.register_task(Command::only, [](SchedTask& task) {
        const std::span<const int> input = task.get_input<int>(0);
        for (std::size_t i = 0; i < input.size(); ++i) task.get_output<int>(0)[i] = input[i] * int(task.get_param(1));
    });
    manager.create_task(Command::only).set_param(1, 2).set_param(0, 0).set_inData(0, x).set_outData(0, y).spawn();
    manager.create_task(Command::only).set_param(0, 0).set_param(1, 3U).set_inData(0, x).flip().spawn();
    manager.create_task(Command::only, 0, 10, inout(y)).spawn();
    manager.wait_all();
    CHECK(x == std::vector{3, 6, 9});
    CHECK(y == std::vector{20, 40, 60});
}

TEST_CASE("blocks cover an ND-range once, keep work-groups whole, and do not depend on the workers") {
    using Box = std::array<std::size_t, 6>;
    const auto blocks_of = [](unsigned workers, const Extent& global, const Extent& group) {
        std::vector<int> visits(global.sizes[0] * global.sizes[1] * global.sizes[2]);
        std::set<Box> boxes;
        std::mutex mutex;
        TaskManager manager(plain_config(workers));
        const auto visit = [&](const Block& block, std::span<int> cells) {
            for (std::size_t z = block.begin(2); z < block.end(2); ++z) {
                for (std::size_t y = block.begin(1); y < block.end(1); ++y) {
                    add(1, cells.subspan((z * global.sizes[1] + y) * global.sizes[0] + block.begin(), block.size()));
                }
            }
            const std::lock_guard lock(mutex);
            boxes.insert({block.begin(0), block.begin(1), block.begin(2), block.size(0), block.size(1), block.size(2)});
        };
        manager.create_task(visit, inout(visits)).NDrange(global, group).spawn().wait();
        CHECK(visits == std::vector(visits.size(), 1));
        CHECK(std::ranges::all_of(
            boxes, [&](const Box& box) { return box[0] % group.sizes[0] + box[1] % group.sizes[1] == 0; }));
        return boxes;
    };
    CHECK(blocks_of(1, {1001}, {}) == blocks_of(4, {1001}, {}));
    CHECK(blocks_of(3, {48, 10}, {16, 2}).size() == 15);
    CHECK(blocks_of(3, {7, 5, 3}, {}).size() > 1);
    CHECK(blocks_of(3, {4, 0}, {}).empty());
}

TEST_CASE("a Block function runs on several workers at once") {
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    TaskManager manager(plain_config(3));
    const auto meet = [&](Block) {
        ++arrived;
        met += eventually([&] { return arrived == 3; }) ? 1 : 0;
    };
    manager.create_task(meet).NDrange({3}).spawn().wait();
    CHECK(met == 3);
}

TEST_CASE("a task runs where it is set to, and blocked I/O holds no CPU worker") {
    Gate gate;
    TaskManager manager(plain_config(2));
    const auto report = [](SchedTask& task, Where& where) { where = task.worker(); };
    for (int i = 0; i < 4; ++i) manager.create_task([&] { gate.pass(); }).set_cpu(IO_ANY).spawn();
    for (const Where wanted : {cpu(1), cpu(0), IO_ANY}) {
        Where actual;
        manager.create_task(report, overwrite(actual)).set_cpu(wanted).spawn().wait();
        CHECK(actual == wanted);
    }
    gate.open();
    manager.wait_all();
    const Stats stats = manager.stats();
    CHECK(stats.tasks == 7);
    CHECK(stats.workers.at(1).tasks == 1);
    CHECK(stats.workers.at(2).tasks == 5);
}

TEST_CASE("a function that has always been quick holds up nothing when it blocks") {
    Gate gate;
    std::atomic<int> ran = 0;
    TaskManager manager(plain_config(2));
    const auto step = [&](bool blocks) {
        if (blocks) gate.pass();
        ++ran;
    };
    for (int i = 0; i < 20000; ++i) manager.create_task(step, false).spawn();
    const HTask before = manager.create_task(step, false).spawn();
    manager.create_task(step, true).spawn();
    const HTask after = manager.create_task(step, false).spawn();
    CHECK(eventually([&] { return ran == 20002 && before.done() && after.done(); }));
    gate.open();
}

TEST_CASE("spawn gets past the throttle when the tasks in flight wait for the spawning thread") {
    Gate gate;
    int count = 0;
    TaskManager manager(plain_config(1));
    manager.create_task([&](int&) { gate.pass(); }, inout(count)).spawn();
    for (int i = 0; i < 100'000; ++i) manager.create_task([](int& n) { ++n; }, inout(count)).spawn();
    gate.open();
    manager.wait_all();
    CHECK(count == 100'000);
}

TEST_CASE("spawn slows a thread that is far ahead of the workers") {
    std::atomic<int> ran = 0;
    int order = 0;
    int furthest_ahead = 0;
    TaskManager manager(plain_config(1));
    const auto step = [&](int&) {
        if (++ran % 100 == 0) std::this_thread::sleep_for(std::chrono::microseconds(500));
    };
    for (int spawned = 0; spawned < 150'000; ++spawned) {
        manager.create_task(step, inout(order)).spawn();
        furthest_ahead = std::max(furthest_ahead, spawned - ran);
    }
    manager.wait_all();
    CHECK(furthest_ahead < 100'000);
}

TEST_CASE("several threads spawn and wait at once") {
    std::vector<int> own(4);
    int shared = 0;
    std::atomic<int> wrong = 0;
    TaskManager manager(plain_config(3));
    const auto count = [](int& a, int& b) { ++a, ++b; };
    std::vector<std::jthread> threads;
    threads.reserve(own.size());
    for (int& counter : own) {
        threads.emplace_back([&] {
            for (int round = 1; round <= 300; ++round) {
                for (int i = 0; i < 10; ++i) manager.create_task(count, inout(counter), inout(shared)).spawn();
                manager.wait_all();
                wrong += counter == 10 * round ? 0 : 1;
            }
        });
    }
    threads.clear();
    CHECK(wrong == 0);
    CHECK(shared == 12000);
}

TEST_CASE("tasks that wait for their children finish on any number of workers") {
    TaskManager manager(plain_config(GENERATE(1, 2, 5)));
    long result = 0;
    manager.create_task([&](long& out) { out = fibonacci(manager, 15); }, overwrite(result)).spawn().wait();
    CHECK(result == 610);
}

TEST_CASE("I/O tasks that wait for children need only a few threads") {
    std::set<std::thread::id> threads;
    std::mutex mutex;
    TaskManager manager(plain_config());
    const auto note = [&] {
        const std::lock_guard lock(mutex);
        threads.insert(std::this_thread::get_id());
    };
    for (int i = 0; i < 300; ++i) {
        const auto parent = [&, where = i % 2 == 0 ? IO_ANY : CPU_ANY] {
            note();
            manager.create_task(note).set_cpu(where).spawn().wait();
        };
        manager.create_task(parent).set_cpu(IO_ANY).spawn();
    }
    manager.wait_all();
    CHECK(threads.size() <= 2 * 8 + 2);
}

TEST_CASE("waits that cross between CPU and I/O workers finish when both kinds are all taken") {
    std::atomic<int> leaves = 0;
    TaskManager manager(plain_config(1));
    const auto wait_for_child = [&](auto body, Where where) {
        manager.create_task(body).set_cpu(where).spawn().wait();
    };
    const auto leaf = [&] { ++leaves; };
    const auto spawn_waiters = [&] {
        for (int i = 0; i < 20; ++i)
            manager.create_task([&] { wait_for_child(leaf, CPU_ANY); }).set_cpu(IO_ANY).spawn();
    };
    // The only CPU worker is busy until the others have filled the I/O threads with children that need it.
    const auto wait_for_io = [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        wait_for_child(leaf, IO_ANY);
    };
    manager.create_task(wait_for_io).spawn();
    manager.create_task(spawn_waiters).set_cpu(IO_ANY).spawn();
    manager.wait_all();
    CHECK(leaves == 21);
}

TEST_CASE("steps in which every task reads a whole array and writes a slice keep their order and their marks") {
    constexpr std::size_t slices = 1500;
    Gate gate;
    std::array<std::vector<int>, 2> arrays{std::vector(slices, 0), std::vector(slices, 0)};
    int broken = 0;
    TaskManager manager(plain_config());
    manager.create_task([&](std::span<int>) { gate.pass(); }, inout(arrays[0])).spawn();
    const HTask cause = manager.create_task([](int&) { throw std::domain_error("planned"); }, inout(broken)).spawn();
    const auto step = [](std::span<const int> all, int& own) { own = all.front() + all.back() + 1; };
    for (std::size_t round = 0; round < 3; ++round) {
        for (int& own : arrays.at(1 - round % 2))
            manager.create_task(step, in(arrays.at(round % 2)), overwrite(own)).spawn();
    }
    const HTask reader = manager.create_task([](int, int) {}, in(broken), in(arrays[1][0])).spawn();
    manager.create_task([] {}).spawn().wait();
    const bool throws_early = GENERATE(false, true);
    if (!throws_early) gate.open();
    CHECK_THROWS_AS((throws_early ? cause : reader).wait(), std::exception);
    gate.open();
    CHECK_THROWS_AS(reader.wait(), Skipped);
    CHECK_THROWS_AS(cause.wait(), std::domain_error);
    manager.wait_all();
    CHECK(arrays[1] == std::vector(slices, 7));
}

TEST_CASE("a task ends after its children, which may use what its callable owns") {
    std::vector<int> numbers(2);
    int seen_by_post = 0;
    auto owned = std::make_shared<int>(5);
    const std::weak_ptr<int> watcher = owned;
    TaskManager manager(plain_config(GENERATE(1, 3)));
    auto parent = [&manager, amount = std::move(owned)](std::span<int> all) {
        for (int i = 0; i < 100; ++i) manager.create_task(add, in(*amount), inout(all)).spawn();
    };
    manager.create_task(std::move(parent), inout(numbers)).set_post([&] { seen_by_post = numbers[0]; }).spawn();
    manager.create_task([](std::span<int> all) { all[1] *= 2; }, inout(numbers)).spawn().wait();
    CHECK(numbers == std::vector{500, 1000});
    CHECK(seen_by_post == 500);
    CHECK(watcher.expired());
}

TEST_CASE("a waiting worker runs its task's descendants and nothing else") {
    Gate parent_started;
    Gate child_may_end;
    std::atomic<bool> stranger_ran = false;
    bool ran_meanwhile = true;
    TaskManager manager(plain_config(1));
    const auto parent = [&] {
        const HTask child = manager.create_task([&] { child_may_end.pass(); }).set_cpu(IO_ANY).spawn();
        parent_started.open();
        child.wait();
        ran_meanwhile = stranger_ran;
    };
    manager.create_task(parent).spawn();
    parent_started.pass();
    manager.create_task([&] { stranger_ran = true; }).spawn();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    child_may_end.open();
    manager.wait_all();
    CHECK_FALSE(ran_meanwhile);
}

TEST_CASE("wait_for orders tasks that share no data, whether or not the earlier one has ended") {
    Gate gate;
    std::vector<int> order;
    TaskManager manager(plain_config(3));
    HTask first = manager.create_task([&] { gate.pass(), order.push_back(1); });
    HTask second = manager.create_task([&] { order.push_back(2); }).wait_for(first);
    first.spawn();
    second.spawn();
    gate.open();
    second.wait();
    manager.create_task([&] { order.push_back(3); }).wait_for(first).wait_for(second).spawn().wait();
    CHECK(order == std::vector{1, 2, 3});
}

TEST_CASE("a failure or a cancel midway skips the rest of a chain by wait_for that is with the workers already") {
    TaskManager manager({.cpu_workers = 2, .devices = "none"});
    const bool cancels = GENERATE(false, true);
    Gate gate;
    std::atomic<int> ran = 0;
    std::vector<HTask> chain{manager.create_task([&] { gate.pass(); }).spawn()};
    for (int i = 1; i <= 100; ++i) {
        const auto step = [&ran, i] {
            if (i == 50) throw std::runtime_error("planned");
            ++ran;
        };
        chain.push_back(manager.create_task(step).wait_for(chain.back()).spawn());
    }
    manager.create_task([] {}).spawn().wait();
    if (cancels) chain[50].cancel();
    gate.open();
    CHECK_THROWS_AS(chain[100].wait(), Skipped);
    CHECK_THROWS_AS(chain[51].wait(), Skipped);
    CHECK_THROWS(chain[50].wait());
    CHECK_NOTHROW(chain[49].wait());
    CHECK(ran == 49);
}

TEST_CASE("what a post spawns joins its group and counts toward the wait in progress") {
    int count = 0;
    TaskManager manager(plain_config());
    const auto step = [](int& n) { ++n; };
    std::function<void()> again = [&] {
        if (count % 500 != 0) manager.create_task(step, inout(count)).set_post(again).spawn();
    };
    manager.create_task(step, inout(count)).set_post(again).spawn();
    manager.wait_all();
    CHECK(count == 500);
    TaskGroup group(manager);
    group.create_task(step, inout(count)).set_post(again).spawn();
    group.wait();
    CHECK(count == 1000);
}

TEST_CASE("a manager ends its tasks, and a handle or a group may outlive it") {
    int count = 0;
    auto manager = std::make_unique<TaskManager>(plain_config());
    TaskGroup group(*manager);
    HTask spawned;
    for (int i = 0; i < 1000; ++i) spawned = group.create_task([](int& n) { ++n; }, inout(count)).spawn();
    HTask unspawned = manager->create_task([] {});
    manager.reset();
    CHECK(count == 1000);
    CHECK(spawned.done());
    spawned.wait();
    CHECK_THROWS_AS(unspawned.spawn(), UsageError);
}

} // namespace cpu_task_test

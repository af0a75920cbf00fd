#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

namespace buffer_test {

using namespace ceria;
using namespace ceria::test;

namespace {

void fail(std::span<Word> /*output*/) {
    throw std::domain_error("planned");
}

std::size_t resident_pages(const void* first, std::size_t bytes) {
    std::vector<unsigned char> pages(bytes / sysconf(_SC_PAGESIZE));
    REQUIRE(mincore(const_cast<void*>(first), bytes, pages.data()) == 0);
    return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1U) != 0; });
}

} // namespace

TEST_CASE_METHOD(Workshop, "a variable written through to the host is right after each of two tasks",
                 "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    const Where worker = GENERATE(values<Where>({ANY, CPU_ANY, cpu(1), IO_ANY, GPU_ANY}));
    Word variable = 40;
    Words owned{40};
    const Word* const owned_variable = owned.data();
    const Buffer<Word> adopted = manager->adopt(variable);
    const Buffer<Word> taken = manager->adopt(std::move(owned));
    adopted.write_through({HOST});
    taken.write_through({HOST});
    for (const Word expected : {41, 42}) {
        task(Increment, worker, inout(adopted)).spawn().wait();
        CHECK(variable == expected);
        task(Increment, worker, inout(taken)).spawn().wait();
        CHECK(*owned_variable == expected);
    }
    CHECK(uploaded() <= 2 * sizeof(Word));
}

TEST_CASE_METHOD(Workshop, "a thousand steps on a Buffer, with a wait in each, move it once each way",
                 "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real));
    const Buffer<Word> x = manager->adopt(counting(5000));
    for (int step = 0; step < 1000; ++step) {
        task(Increment, GPU_ANY, inout(x)).spawn();
        manager->wait_all();
    }
    CHECK(downloaded() == 0);
    CHECK(contents(x) == counting(5000, 1000));
    CHECK(contents(x) == counting(5000, 1000));
    CHECK(uploaded() == 5000 * sizeof(Word));
    CHECK(downloaded() == 5000 * sizeof(Word));
    CHECK(manager->stats().tasks == 1000);
}

TEST_CASE_METHOD(Workshop, "an allocated Buffer starts at zero, and touches the host only where it is read",
                 "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real));
    constexpr std::size_t size = std::size_t{4} << 20U;
    const Buffer<Word> x = manager->allocate<Word>(size);
    const Word* const host = x.slice(0, 1).read().data();
    task(Increment, GPU_ANY, inout(x)).spawn().wait();
    CHECK(uploaded() == 0);
    CHECK(resident_pages(host, size * sizeof(Word)) == 0);
    CHECK(contents(x.slice(size - 3, 3)) == Words{1, 1, 1});
    CHECK(downloaded() == 3 * sizeof(Word));
    CHECK(contents(manager->allocate<Word>(3)) == Words{0, 0, 0});
}

TEST_CASE_METHOD(Workshop, "a slice takes only its own room, and a view of it moves only its own bytes") {
    Config config = plain_config();
    config.device_memory = 4096;
    start(Bench::scripted, config);
    const Buffer<Word> x = manager->adopt(counting(100000));
    const Buffer<Word> part = x.slice(50000, 1000);
    task(Increment, GPU_ANY, inout(part)).spawn();
    part.slice(10, 2).write()[1] = 7;
    task(Increment, GPU_ANY, inout(part)).spawn().wait();
    CHECK(uploaded() == 1002 * sizeof(Word));
    CHECK(contents(x.slice(50009, 4)) == Words{50011, 50012, 8, 50014});
}

TEST_CASE_METHOD(Workshop, "a halo exchange between two devices moves only the halos") {
    script.devices = 2;
    start();
    constexpr std::size_t half = 50000;
    std::array<Buffer<Word>, 2> grids{manager->adopt(counting(2 * half)), manager->allocate<Word>(2 * half)};
    const auto steps = [&](int count) {
        for (int step = 0; step < count; ++step, std::swap(grids[0], grids[1])) {
            // Each device copies its own half, having named one word of the other's.
            task(Assign, gpu(0), in(grids[0].slice(0, half + 1)), overwrite(grids[1].slice(0, half))).spawn();
            task(Assign, gpu(1), in(grids[0].slice(half - 1, half + 1)), overwrite(grids[1].slice(half, half))).spawn();
            manager->wait_all();
        }
    };
    steps(2);
    const Stats before = manager->stats();
    const std::size_t moves_before = script.log({"copy"}).size();
    steps(10);
    CHECK(uploaded() - before.bytes_uploaded == 20 * sizeof(Word));
    CHECK(downloaded() - before.bytes_downloaded == 20 * sizeof(Word));
    CHECK(script.log({"copy"}).size() == moves_before);
    CHECK(contents(grids[0].slice(2 * half - 1, 1)) == Words{2 * half - 13});
}

TEST_CASE_METHOD(Workshop, "an adopted array is written back, keeps its device copy, and is waited for") {
    start();
    Words array = counting(100);
    {
        const Buffer<Word> x = manager->adopt(array);
        task(Increment, GPU_ANY, inout(x)).spawn().wait();
        CHECK(array == counting(100, 1));
        for (int i = 0; i < 50; ++i) task(Increment, GPU_ANY, inout(x)).spawn();
    }
    CHECK(array == counting(100, 51));
    CHECK(uploaded() == 100 * sizeof(Word));
    array = counting(100);
    task(Increment, GPU_ANY, inout(array)).spawn().wait();
    CHECK(array == counting(100, 1));
}

TEST_CASE_METHOD(Workshop, "prefetch and write_through put the bytes on the device before its task comes") {
    script.devices = 2;
    start();
    const Buffer<Word> x = manager->adopt(counting(100));
    Words copy(100);
    const auto uploads_to = [&](int device) {
        return manager->stats().workers.end()[device - 2].bytes_uploaded / sizeof(Word);
    };
    x.prefetch(gpu(0));
    manager->wait_all();
    CHECK(uploads_to(0) == 100);

    x.slice(90, 10).write_through({gpu(1)});
    task(Increment, gpu(0), inout(x)).spawn().wait();
    CHECK(uploads_to(0) == 100);
    CHECK(uploads_to(1) == 10);
    task(Assign, gpu(1), in(x.slice(90, 10)), overwrite(copy.data(), 10)).spawn().wait();
    CHECK(uploads_to(1) == 10);
    CHECK(copy[9] == 100);

    x.write_through({GPU_ANY});
    task(Increment, CPU_ANY, inout(x)).spawn().wait();
    CHECK(std::pair(uploads_to(0), uploads_to(1)) == std::pair(200UL, 110UL));
    x.write_through({});
    task(Increment, gpu(1), inout(x)).spawn().wait();
    CHECK(std::pair(uploads_to(0), uploads_to(1)) == std::pair(200UL, 110UL));

    const std::uint64_t before = downloaded();
    x.prefetch(HOST);
    manager->wait_all();
    CHECK(downloaded() - before == 100 * sizeof(Word));
    CHECK(contents(x) == counting(100, 3));
    CHECK(downloaded() - before == 100 * sizeof(Word));
}

TEST_CASE_METHOD(Workshop, "a host task that reads one small output does not bring a big one home") {
    start();
    const Buffer<Word> big = manager->allocate<Word>(10000);
    Word seen = 0;
    task(Increment, GPU_ANY, inout(big)).spawn();
    task(Assign, CPU_ANY, in(big.slice(5, 1)), overwrite(seen)).spawn().wait();
    CHECK(seen == 1);
    CHECK(downloaded() == sizeof(Word));
}

TEST_CASE_METHOD(Workshop, "misuse of a Buffer is refused at once and loses nothing") {
    start();
    Words array = counting(10);
    const Buffer<Word> x = manager->adopt(array);
    task(Increment, GPU_ANY, inout(x)).spawn();
    CHECK_HOLDS(message_of<UsageError>([&] { static_cast<void>(x.slice(8, 3)); }), "slice(8, 3) leaves a Buffer of 10");
    CHECK_THROWS_AS(x.slice(2, SIZE_MAX), UsageError);
    CHECK(x.slice(10, 0).read().empty());
    CHECK_HOLDS(message_of<UsageError>([&] { task(Increment, ANY, inout(array)).spawn(); }), "directly");
    CHECK_THROWS_AS(manager->adopt(array[9]), UsageError);
    CHECK_HOLDS(message_of<NoWorker>([&] { x.prefetch(gpu(1)); }), "gpu(1)");
    CHECK_THROWS_AS(x.write_through({HOST, gpu(-1)}), NoWorker);
    CHECK_THROWS_AS(x.write_through({cpu(0)}), UsageError);
    CHECK_THROWS_AS(task(Increment, HOST, inout(x)).spawn(), UsageError);
    CHECK_THROWS_AS(manager->allocate<Word>(SIZE_MAX / 2), OutOfMemory);
    CHECK_THROWS_AS(TaskManager(plain_config()).create_task(0, in(x)), UsageError);

    HTask blocked = task(Increment, GPU_ANY, inout(x.slice(4, 2)));
    {
        const View<const Word> reading = x.slice(0, 5).read();
        CHECK_HOLDS(message_of<UsageError>([&] { blocked.spawn(); }), "conflicts with a live view from read()");
        CHECK_THROWS_AS(x.write(), UsageError);
        CHECK(x.read()[0] == 1);
        const View<Word> writing = x.slice(8, 2).write();
        CHECK_THROWS_AS(x.slice(9, 1).read(), UsageError);
        CHECK_THROWS_AS(x.prefetch(gpu(0)), UsageError);
        task(Assign, GPU_ANY, in(x.slice(0, 3)), overwrite(x.slice(5, 3))).spawn();
    }
    blocked.spawn();
    CHECK(contents(x) == Words{1, 2, 3, 4, 6, 2, 2, 3, 9, 10});
}

TEST_CASE_METHOD(Workshop, "bytes that an unfinished task names cannot be adopted") {
    start();
    Words array(4);
    Gate gate;
    manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(array)).spawn();
    CHECK_HOLDS(message_of<UsageError>([&] { static_cast<void>(manager->adopt(array[3])); }), "unfinished task");
    CHECK_THROWS_AS(manager->adopt(std::move(array)), UsageError);
    gate.open();
    manager->wait_all();
    // NOLINTNEXTLINE(bugprone-use-after-move): a refusal gives the vector back
    CHECK(manager->adopt(array).size() == 4);
}

TEST_CASE_METHOD(Workshop, "a mark on a Buffer outlasts the wait, until it is overwritten") {
    start();
    const Buffer<Word> x = manager->allocate<Word>(6);
    manager->create_task(fail, inout(x.slice(0, 4))).spawn();
    CHECK_THROWS_AS(manager->wait_all(), std::domain_error);
    CHECK_HOLDS(message_of<Skipped>([&] { static_cast<void>(x.read()); }), "planned");
    CHECK(contents(x.slice(4, 2)) == Words{0, 0});
    CHECK_THROWS_AS(task(Increment, GPU_ANY, inout(x.slice(0, 1))).spawn().wait(), Skipped);
    task(Number, GPU_ANY, overwrite(x.slice(0, 2))).spawn();
    CHECK_THROWS_AS(x.read(), Skipped);
    std::ranges::fill(x.slice(2, 2).write(), 9);
    CHECK(contents(x) == Words{0, 1, 9, 9, 0, 0});
}

TEST_CASE_METHOD(Workshop, "tasks keep a Buffer alive, and it is freed after them") {
    start();
    struct Counted : Words {
        Counted(Words words, std::shared_ptr<int> life) : Words(std::move(words)), life(std::move(life)) {}
        std::shared_ptr<int> life;
    };
    const auto life = std::make_shared<int>();
    Words result(3);
    HTask copy = task(Assign, GPU_ANY, in(manager->adopt(Counted(counting(3, 5), life))), overwrite(result));
    CHECK(life.use_count() == 2);
    copy.spawn().wait();
    CHECK(result == Words{5, 6, 7});
    CHECK(eventually([&] { return life.use_count() == 1; }));
    static_cast<void>(manager->adopt(Counted(counting(3), life)));
    CHECK(life.use_count() == 1);
}

TEST_CASE_METHOD(Workshop, "a Buffer that outlives its manager keeps its elements") {
    const Buffer<Word> x = start().adopt(counting(4));
    task(Increment, GPU_ANY, inout(x)).spawn();
    manager.reset();
    CHECK(contents(x) == counting(4, 1));
    x.write()[0] = 9;
    CHECK(x.read()[0] == 9);
    CHECK_THROWS_AS(x.prefetch(HOST), UsageError);
}

TEST_CASE_METHOD(Workshop, "a child uses only Buffers that its parent named or made") {
    start();
    const Buffer<Word> named = manager->adopt(counting(4));
    const Buffer<Word> other = manager->allocate<Word>(4);
    Buffer<Word> made;
    std::vector<std::string> refusals;
    const auto parent = [&](std::span<Word> own, std::span<const Word>) {
        const auto refused = [&](const Buffer<Word>& range) {
            refusals.push_back(message_of<UsageError>([&] { task(Increment, ANY, inout(range)).spawn(); }));
        };
        refused(named.slice(1, 2));
        refused(other);
        task(Increment, GPU_ANY, inout(named.slice(0, 2))).spawn();
        task(Increment, GPU_ANY, inout(own)).spawn();
        made = manager->allocate<Word>(1000);
        for (int i = 0; i < 5; ++i) task(Increment, GPU_ANY, inout(made)).spawn().wait();
    };
    task(Increment, GPU_ANY, inout(named)).spawn();
    manager->create_task(parent, inout(named.slice(0, 2)), in(other)).spawn().wait();
    REQUIRE(refusals.size() == 2);
    CHECK_HOLDS(refusals[1], "neither made nor writes");
    CHECK(downloaded() < 1000);
    task(Increment, GPU_ANY, inout(made)).spawn();
    CHECK(contents(made) == Words(1000, 6));
    CHECK(contents(named) == Words{3, 4, 3, 4});
}

TEST_CASE_METHOD(Workshop, "a post reads its task's output, and the Buffer stays on the device") {
    start();
    const Buffer<Word> x = manager->adopt(Words{0});
    Words seen;
    for (int i = 0; i < 3; ++i)
        task(Increment, GPU_ANY, inout(x)).set_post([&] { seen.push_back(x.read()[0]); }).spawn();
    manager->wait_all();
    CHECK(seen == Words{1, 2, 3});
    CHECK(uploaded() == sizeof(Word));
    CHECK_THROWS_AS(manager->create_sync_task().set_post([&] { static_cast<void>(x.read()); }).spawn().wait(),
                    UsageError);
}

TEST_CASE_METHOD(Workshop, "among many live views, only those on the same elements conflict") {
    start();
    const Buffer<Word> x = manager->allocate<Word>(600);
    std::vector<View<Word>> written;
    std::vector<View<const Word>> read;
    for (std::size_t i = 0; i < 600; i += 3) {
        written.push_back(x.slice(i, 1).write());
        for (int twice = 0; twice < 2; ++twice) read.push_back(x.slice(i + 1, 1).read());
    }
    CHECK_NOTHROW(task(Increment, GPU_ANY, inout(tile(x, 3, 0, 2, 200, 1))).spawn().wait());
    CHECK_THROWS_AS(x.slice(300, 1).read(), UsageError);
    written.clear();
    CHECK_NOTHROW(x.read());
    read.pop_back();
    CHECK_THROWS_AS(x.slice(598, 1).write(), UsageError);
    read.pop_back();
    CHECK_NOTHROW(x.slice(598, 1).write());
}

} // namespace buffer_test

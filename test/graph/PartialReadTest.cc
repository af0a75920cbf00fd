// Many overlapping reads of a Buffer share a few segments, and are still ordered and moved by their own bytes.

#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include "graph/Graph.h"
#include "memory/Directory.h"

#include <deque>
#include <set>

namespace partial_read_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

namespace {

struct BufferRig {
    static constexpr Region whole{4096, 100'000};

    Task& admit(std::size_t first, std::size_t bytes, bool writes) {
        Task& task = tasks.emplace_back();
        Access& access = task.accesses.emplace_back();
        access.data = pointer_to(whole.begin + first);
        access.bytes = bytes;
        access.space = &space;
        access.reads = true;
        access.writes = writes;
        graph.admit(task);
        is_crowded ? static_cast<void>(graph.link_unless_put_off(task)) : graph.link(task);
        return task;
    }

    std::deque<Task> tasks;
    Directory directory;
    Graph graph{directory};
    Space& space = *graph.open_space(whole, Tenure::owned, nullptr);
    Dice dice{11};
    bool is_crowded = false; ///< Tasks may then be put off.
};

} // namespace

TEST_CASE_METHOD(BufferRig, "thousands of reads of different lengths make few segments") {
    for (int i = 0; i < 3000; ++i) admit(0, 1 + dice.below(whole.width), false);
    std::size_t segments = 0;
    space.memory.for_each([&](const Segment&) { ++segments; });
    CHECK(segments < 100);
}

TEST_CASE_METHOD(BufferRig, "a writer follows just those readers that share a byte with it") {
    std::set<Task*> readers;
    for (int round = 0; round < 40; ++round) {
        for (int i = 0; i < 100; ++i) readers.insert(&admit(dice.below(600), 1 + dice.below(400), false));
        const Task& writer = admit(dice.below(900), 1 + dice.below(100), true);
        std::erase_if(readers, [&](Task* reader) {
            const bool is_followed = !reader->node.successors.empty();
            CHECK(is_followed == reader->accesses[0].region().meets(writer.accesses[0].region()));
            if (!is_followed && !dice.one_in(3)) return false;
            graph.unlink(*reader);
            return true;
        });
        graph.unlink(tasks.back());
    }
    for (Task* reader : readers) graph.unlink(*reader);
    space.memory.for_each([](const Segment& segment) { CHECK(segment.users + segment.starts == 0); });
}

TEST_CASE_METHOD(BufferRig, "a writer that is put off does not wait for a partial reader of other bytes") {
    for (int i = 0; i < 70; ++i) admit(0, whole.width, false);
    for (int i = 0; i < 70; ++i) admit(0, 60'000, false);
    is_crowded = true;
    graph.root().crowd.entries += 10'000'000;
    const Task& writer = admit(90'000, 10, true);
    REQUIRE(writer.node.is_put_off);
    for (std::size_t i = 0; i < 70; ++i) {
        graph.unlink(tasks[i]);
        while (graph.link_put_off(tasks[i]) != nullptr) continue;
    }
    CHECK_FALSE(writer.node.is_put_off);
}

TEST_CASE_METHOD(Workshop,
                 "crowds of overlapping reads, among writes and tiles on all workers, give the serial answer") {
    const unsigned seed = GENERATE(range(1U, 25U));
    CAPTURE(seed);
    vary_devices(seed);
    Config config = plain_config();
    config.device_memory = seed % 3 == 0 ? 4096 : 0;
    start(Bench::scripted, config);

    constexpr std::size_t size = 256;
    constexpr std::size_t outputs = 50;
    Dice dice(seed);
    Words x = counting(size);
    Words y(outputs * size);
    Buffer<Word> xs = manager->adopt(Words(x));
    Buffer<Word> ys = manager->adopt(Words(y));
    for (int round = 0; round < 4; ++round) {
        Gate gate;
        manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(ys)).set_cpu(IO_ANY).spawn();
        for (int step = 0; step < 150; ++step) {
            const std::size_t first = dice.below(size / 2);
            const std::size_t count = 1 + dice.below(size / 2);
            const Where where = dice.one_in(8) ? CPU_ANY : gpu(static_cast<int>(dice.below(script.devices)));
            if (round == 3 && step == 100) {
                task(Increment, where, inout(tile(xs, 16, 2, 3, 2, 1))).spawn();
                ++x[35], ++x[51];
            } else if (dice.one_in(25)) {
                task(Increment, where, inout(xs.slice(first, count))).spawn();
                for (std::size_t i = 0; i < count; ++i) ++x[first + i];
            } else {
                const std::size_t to = dice.below(outputs) * size;
                task(Add, where, in(xs.slice(first, count)), inout(ys.slice(to, count))).spawn();
                for (std::size_t i = 0; i < count; ++i) y[to + i] += x[first + i];
            }
        }
        static_cast<void>(manager->stats());
        gate.open();
        manager->wait_all();
    }
    CHECK(contents(xs) == x);
    CHECK(contents(ys) == y);
}

TEST_CASE_METHOD(Workshop, "overlapping reads upload no bytes that none of them names") {
    start();
    Buffer<Word> x = manager->adopt(counting(1000));
    Words y(20'000);
    Gate gate;
    manager->create_task([&](std::span<const Word>, std::span<Word>) { gate.pass(); }, in(x), inout(y)).spawn();
    for (std::size_t i = 0; i < 4; ++i) task(Assign, CPU_ANY, in(x), overwrite(&y[1000 * i], 1000)).spawn();
    for (std::size_t i = 4; i < 20; ++i)
        task(Assign, GPU_ANY, in(x.slice(0, 600 + i)), overwrite(&y[1000 * i], 600 + i)).spawn();
    static_cast<void>(manager->stats());
    gate.open();
    manager->wait_all();
    CHECK(uploaded() == 619 * sizeof(Word));
    CHECK(y[19'618] == 618);
}

} // namespace partial_read_test

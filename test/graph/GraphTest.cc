#include "Catch.h"

#include "graph/Admission.h"
#include "memory/Directory.h"

#include <algorithm>
#include <deque>
#include <random>

namespace graph_test {

using namespace ceria::detail;

namespace {

struct GraphRig {
    static void name(Task& task, bool writes, std::uintptr_t begin, std::uintptr_t end) {
        Access& access = task.accesses.emplace_back();
        access.data = pointer_to(begin);
        access.bytes = end - begin;
        access.reads = true;
        access.writes = writes;
    }
    Task& link(bool writes, std::uintptr_t begin, std::uintptr_t end) {
        Task& task = tasks.emplace_back();
        name(task, writes, begin, end);
        ceria::test::admit_to(graph, task);
        return task;
    }
    Task& read(std::uintptr_t begin, std::uintptr_t end) { return link(false, begin, end); }
    Task& write(std::uintptr_t begin, std::uintptr_t end) { return link(true, begin, end); }
    /// Ends a task as Core does, and returns the tasks that this links.
    std::vector<Task*> end(Task& task) {
        graph.unlink(task);
        for (const Edge& edge : task.node.successors) --edge.task->node.unfinished;
        std::vector<Task*> linked;
        while (Task* next = graph.link_put_off(task)) linked.push_back(next);
        return linked;
    }
    /// Adds writers of 1,000 slices, and readers of them all up to the first that is put off.
    Task& crowd(std::uintptr_t begin) {
        for (std::uintptr_t slice = begin; slice < begin + 1000; ++slice) write(slice, slice + 1);
        while (!read(begin, begin + 1000).node.is_put_off && tasks.size() < 5000) {
        }
        return tasks.back();
    }
    std::size_t segments() {
        std::size_t count = 0;
        graph.for_every_segment([&](const Segment&) { ++count; });
        return count;
    }

    std::deque<Task> tasks;
    Directory directory;
    Graph graph{directory};
};

} // namespace

TEST_CASE_METHOD(GraphRig, "tasks are ordered when one byte overlaps and one of them writes") {
    CHECK(write(100, 200).node.unfinished == 0);
    CHECK(write(200, 300).node.unfinished == 0);
    CHECK(read(50, 100).node.unfinished == 0);
    CHECK(read(199, 201).node.unfinished == 2);
    CHECK(read(50, 101).node.unfinished == 1);
    CHECK(write(99, 100).node.unfinished == 2);
}

TEST_CASE_METHOD(GraphRig, "a reader that has ended orders nothing, and no segment outlives its tasks") {
    Task& ended = read(100, 200);
    Task& running = read(150, 250);
    graph.unlink(ended);
    Task& writer = write(100, 250);
    CHECK(writer.node.unfinished == 1);
    graph.unlink(running);
    graph.unlink(writer);
    CHECK(segments() == 0);
}

TEST_CASE_METHOD(GraphRig, "segments cut by slices join again under tasks on the whole array") {
    for (std::uintptr_t slice = 1; slice <= 100; ++slice) write(10 * slice, 10 * slice + 10);
    write(10, 1010);
    write(10, 1010);
    CHECK(segments() == 100);
    for (std::size_t i = 0; i <= 100; ++i) graph.unlink(tasks[i]);
    CHECK(segments() == 1);
}

TEST_CASE_METHOD(GraphRig, "a crowded scope puts off wide tasks and what may follow them, and nothing else") {
    const Task& first_put_off = crowd(1);
    REQUIRE(tasks.size() == 1525);
    CHECK(write(1000, 1002).node.is_put_off);
    CHECK(read(1001, 1002).node.is_put_off);
    CHECK_FALSE(read(5, 6).node.is_put_off);
    CHECK_FALSE(write(1002, 1003).node.is_put_off);
    CHECK(write(1002, 1003).node.unfinished == 1);

    for (std::size_t i = 0; i < 1000; ++i) end(tasks[i]);
    CHECK_FALSE(first_put_off.node.is_put_off);
    CHECK(first_put_off.node.unfinished == 0);
}

TEST_CASE_METHOD(GraphRig, "a task that is put off does not wait for a crowd that it does not follow") {
    const Task& stuck = crowd(1);
    const std::size_t first = tasks.size();
    for (std::uintptr_t slice = 2000; slice < 2100; ++slice) write(slice, slice + 1);
    Task& reader = tasks.emplace_back();
    name(reader, false, 2000, 2100);
    name(reader, false, 5000, 5001);
    CHECK_FALSE(ceria::test::admit_to(graph, reader));
    const Task& writer = write(2050, 2051);
    CHECK(writer.node.is_put_off);
    CHECK_FALSE(read(5000, 5001).node.is_put_off);

    const bool is_backwards = GENERATE(false, true);
    for (std::size_t i = 0; i < 100; ++i) end(tasks[first + (is_backwards ? 99 - i : i)]);
    REQUIRE_FALSE(reader.node.is_put_off);
    CHECK(reader.node.unfinished == 0);
    CHECK_FALSE(writer.node.is_put_off);
    CHECK(writer.node.unfinished == 1);
    CHECK(stuck.node.is_put_off);
}

TEST_CASE_METHOD(GraphRig, "a task that is put off goes on when another that is put off names it in wait_for") {
    crowd(1);
    const std::size_t first = tasks.size();
    for (std::uintptr_t slice = 2000; slice < 2100; ++slice) write(slice, slice + 1);
    for (std::uintptr_t slice = 3000; slice < 3100; ++slice) read(slice, slice + 1);
    // Its bytes stay cut into slices after its predecessors have ended.
    Task& awaited = tasks.emplace_back();
    name(awaited, true, 2000, 2100);
    name(awaited, false, 3000, 3100);
    CHECK_FALSE(ceria::test::admit_to(graph, awaited));
    Task& waiting = tasks.emplace_back();
    name(waiting, false, 3000, 3100);
    waiting.add_wait(awaited);
    CHECK_FALSE(ceria::test::admit_to(graph, waiting));

    for (std::size_t i = 0; i < 100; ++i) end(tasks[first + i]);
    REQUIRE_FALSE(awaited.node.is_put_off);
    CHECK(end(awaited) == std::vector{&waiting});
}

TEST_CASE_METHOD(GraphRig, "wide tasks that follow nothing keep a bounded number of entries") {
    for (std::uintptr_t slice = 1; slice <= 1000; ++slice) read(slice, slice + 1);
    for (int i = 0; i < 5000; ++i) read(1, 1001);
    std::size_t most = 0;
    for (std::size_t i = 1000; i < tasks.size(); ++i) {
        REQUIRE_FALSE(tasks[i].node.is_put_off);
        most = std::max(most, graph.root().crowd.entries);
        end(tasks[i]);
    }
    CHECK(most < 2'200'000);
    CHECK_FALSE(graph.has_put_off());
}

TEST_CASE_METHOD(GraphRig, "beside a crowd, a random task is ready exactly when all that it must follow have ended") {
    crowd(1);
    std::mt19937 random(GENERATE(1U, 2U, 3U));
    const auto conflict = [](const Task* a, const Task* b) {
        return std::ranges::any_of(a->accesses, [&](const Access& x) {
            return std::ranges::any_of(
                b->accesses, [&](const Access& y) { return (x.writes || y.writes) && x.region().meets(y.region()); });
        });
    };
    std::vector<Task*> unfinished;
    std::size_t put_off = 0;
    std::size_t wrong = 0;
    for (int round = 0; round < 600 || !unfinished.empty(); ++round) {
        for (int i = 0; i < (round == 0 ? 300 : round < 600 ? 1 : 0); ++i) {
            Task& task = *unfinished.emplace_back(&tasks.emplace_back());
            for (const std::uintptr_t array : {2000, 4000}) {
                const std::uintptr_t begin = array + random() % 400;
                const bool is_wide = round + i > 150 && random() % 10 == 0;
                name(task, random() % 3 == 0, begin, begin + (is_wide ? 300 : 2));
            }
            put_off += ceria::test::admit_to(graph, task) ? 0 : 1;
        }
        std::vector<Task*> ready;
        for (auto task = unfinished.begin(); task != unfinished.end(); ++task) {
            const bool is_ready = !(*task)->node.is_put_off && (*task)->node.unfinished == 0;
            const auto precedes = [&](const Task* earlier) { return conflict(earlier, *task); };
            if (is_ready || round % 50 == 0)
                wrong += is_ready == std::any_of(unfinished.begin(), task, precedes) ? 1 : 0;
            if (is_ready) ready.push_back(*task);
        }
        REQUIRE_FALSE(ready.empty());
        Task* const next = ready[random() % ready.size()];
        std::erase(unfinished, next);
        end(*next);
    }
    CHECK(put_off > 100);
    CHECK(wrong == 0);
}

TEST_CASE_METHOD(GraphRig, "many readers of one range keep a list no longer than a few times those unfinished") {
    const Task& anchor = read(100, 200);
    for (int i = 0; i < 10000; ++i) graph.unlink(read(100, 200));
    CHECK(anchor.accesses[0].first->readers.size() < 10);
}

} // namespace graph_test

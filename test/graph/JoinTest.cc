#include "Catch.h"

#include "graph/Admission.h"
#include "memory/Directory.h"

#include <deque>
#include <random>

namespace join_test {

using namespace ceria::detail;

namespace {

/// A Buffer that is a square matrix of bytes.
struct MatrixRig {
    static constexpr std::size_t side = 64;
    static constexpr Region whole{4096, side* side};

    MatrixRig() {
        directory.set_device_count(2);
        directory.completed(0, 1000);
    }

    Task& write(const Region& region) {
        Task& task = tasks.emplace_back();
        Particulars& particulars = task.more().particulars.emplace_back(region, nullptr);
        particulars.grid.ld = side;
        particulars.grid.first_col = (region.begin - whole.begin) % side;
        Access& access = task.accesses.emplace_back();
        access.data = pointer_to(region.begin);
        access.bytes = region.bytes();
        access.type = &type_of<std::byte>;
        access.particulars = &particulars;
        access.space = &space;
        access.reads = access.writes = true;
        access.kind = region.has_gaps() ? Access::Kind::gapped : Access::Kind::particular;
        ceria::test::admit_to(graph, task);
        return task;
    }
    Region random_tile() {
        const std::size_t row = random() % (side - 8);
        const std::size_t column = random() % (side - 8);
        const std::size_t width = 1 + random() % 8;
        return Region::of_rows(whole.begin + row * side + column, width, 1 + random() % 8, side);
    }
    /// Runs tasks on scattered tiles. Each leaves a history of its own, and the same state.
    void scatter() {
        const std::size_t first = tasks.size();
        for (std::uint16_t i = 1; i <= 200; ++i) {
            for_each_segment(write(random_tile()).accesses[0], [&](Segment& segment) {
                segment.residence.written_by = segment.residence.home_after = segment.residence.age = i;
            });
        }
        for (std::size_t i = first; i < tasks.size(); ++i) graph.unlink(tasks[i]);
    }
    std::size_t segments() {
        std::size_t count = 0;
        space.memory.for_each([&](const Segment&) { ++count; });
        return count;
    }

    std::mt19937 random{3};
    std::deque<Task> tasks;
    Directory directory;
    Graph graph{directory};
    Space& space = *graph.open_space(whole, Tenure::owned, nullptr);
};

} // namespace

TEST_CASE_METHOD(MatrixRig, "scattered tiles are one segment again after one task on the whole Buffer") {
    scatter();
    Task& first = write(whole);
    if (GENERATE(false, true)) write(whole);
    graph.unlink(first);
    CHECK(segments() == 1);
}

TEST_CASE_METHOD(MatrixRig, "idle segments join around a tile whose state differs") {
    const Region odd{whole.begin + 20 * side + 20, 10, 10, side};
    const int difference = GENERATE(0, 1, 2);
    scatter();
    Task& task = write(odd);
    for_each_segment(task.accesses[0], [&](Segment& segment) {
        if (difference == 0) segment.residence.is_stale = true;
        if (difference == 1) segment.residence.home_after = 1001;
        if (difference == 2) segment.through = host_place;
    });
    graph.unlink(task);
    for (int i = 0; i < 10; ++i) graph.unlink(write(whole));
    // The tile, what lies between its rows, and a run on either side.
    CHECK(segments() == 4);
    CHECK(space.memory.from(odd.begin)->region() == odd);
}

TEST_CASE_METHOD(MatrixRig, "joining changes no byte's state, and leaves each unfinished task its bytes") {
    std::vector<Places> expected(whole.bytes());
    std::deque<Task*> unfinished;
    std::size_t wrong = 0;
    const auto for_each_byte = [](const Region& region, auto visit) {
        for (std::size_t i = 0; i < region.bytes(); ++i)
            visit(region.row(i / region.width).begin + i % region.width - whole.begin);
    };
    for (int step = 0; step < 1000; ++step) {
        const Region region =
            step % 5 == 0 ? Region{whole.begin + random() % 2048, 1 + random() % 2048} : random_tile();
        const Places state = region.bytes() < 100 && random() % 4 == 0 ? host_place : 0;
        unfinished.push_back(&write(region));
        for_each_segment(unfinished.back()->accesses[0], [&](Segment& segment) { segment.through = state; });
        for_each_byte(region, [&](std::size_t byte) { expected[byte] = state; });
        for (const std::size_t kept = random() % 8; unfinished.size() > kept; unfinished.pop_front())
            graph.unlink(*unfinished.front());

        std::vector<int> owners(whole.bytes());
        space.memory.for_each([&](const Segment& segment) {
            for_each_byte(segment.region(), [&](std::size_t byte) {
                wrong += owners.at(byte)++ == 0 && expected[byte] == segment.through ? 0 : 1;
            });
        });
        wrong += std::ranges::count(owners, 0);
        for (const Task* task : unfinished) {
            const Access& access = task->accesses[0];
            for_each_segment(
                access, [&](const Segment& segment) { wrong += access.region().contains(segment.region()) ? 0 : 1; });
        }
    }
    CHECK(wrong == 0);
}

} // namespace join_test

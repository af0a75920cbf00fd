// Long runs of kernels on resident Buffers, which are express, with a few other tasks among them.

#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include <array>
#include <atomic>
#include <thread>

namespace express_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t side = 12;
constexpr std::size_t cells = side * side * side;
using Triple = std::array<std::size_t, 3>;

struct Part {
    std::size_t array;
    Triple corner;
    Triple size;

    [[nodiscard]] std::size_t count() const { return size[0] * size[1] * size[2]; }
    [[nodiscard]] std::size_t at(std::size_t i) const {
        return ((corner[2] + i / (size[0] * size[1])) * side + corner[1] + i / size[0] % size[1]) * side + corner[0] +
               i % size[0];
    }
};

/// Two cubes that are on the first device, and what they must hold.
struct Cubes : Workshop {
    void open(Bench bench, unsigned seed) {
        dice = Dice(seed);
        start(bench);
        for (std::size_t i = 0; i < cubes.size(); ++i) {
            cubes[i] = manager->adopt(Words(expected[i]));
            cubes[i].prefetch(gpu(0));
        }
        manager->warm_up();
        manager->wait_all();
    }

    /// On a coarse lattice the same parts come again and again.
    Part part_of(std::size_t array, const Triple& size) {
        Part part{array, {}, size};
        for (std::size_t d = 0; d < 3; ++d) part.corner[d] = dice.below(side + 1 - size[d]) / coarseness * coarseness;
        return part;
    }
    [[nodiscard]] auto range_of(const Part& part) const {
        const auto& [array, corner, size] = part;
        return box(cubes[array], {side, side, side}, {corner[0], corner[1], corner[2]}, {size[0], size[1], size[2]});
    }

    /// Returns the task, which is on the first device but for one time in `others`.
    HTask step(std::size_t others) {
        const Triple size = dice.one_in(200)
                                ? Triple{side, side, side}
                                : dice.pick<Triple>({{2, 1, 1}, {side, 2, 1}, {4, 4, 1}, {1, 4, 4}, {4, 4, 4}});
        const Part to = part_of(dice.below(2), size);
        const Part from = part_of(1 - to.array, size);
        const Where where = !dice.one_in(others) ? gpu(0)
                            : dice.one_in(2)     ? CPU_ANY
                                                 : gpu(static_cast<int>(script.devices - 1));
        const bool copies = dice.one_in(3) || (where == CPU_ANY && size[2] != 1);
        for (std::size_t i = 0; i < to.count(); ++i) {
            Word& word = expected[to.array][to.at(i)];
            word = (copies ? 0 : word) + expected[from.array][from.at(i)];
        }
        if (copies) return manager->create_copy(range_of(from), range_of(to)).set_cpu(where);
        if (where != CPU_ANY && !dice.one_in(3)) return task(Add, where, in(range_of(from)), inout(range_of(to)));
        if (size[2] != 1 && where != CPU_ANY) return task(Add, where, in(range_of(from)), commute(range_of(to)));
        const auto flat = [&](const Part& part) {
            return tile(cubes[part.array], side, part.corner[2] * side + part.corner[1], part.corner[0], size[1],
                        size[0]);
        };
        return task(Add, where, in(flat(from)), reduce(flat(to), std::plus{}, 0));
    }

    void run(std::size_t steps, std::size_t others) {
        HTask last;
        for (std::size_t i = 0; i < steps; ++i) {
            HTask next = step(others);
            if (i != 0 && dice.one_in(others)) next.wait_for(last);
            last = next.spawn();
        }
    }

    void check_part() {
        const std::size_t array = dice.below(2);
        const std::size_t first = dice.below(cells - side);
        CHECK(bool(contents(cubes[array].slice(first, side)) ==
                   Words(&expected[array][first], &expected[array][first + side])));
    }
    void check_all() {
        manager->wait_all();
        CHECK(bool(std::array{contents(cubes[0]), contents(cubes[1])} == expected));
    }

    Dice dice{0};
    std::size_t coarseness = 4;
    std::array<Words, 2> expected{counting(cells), counting(cells, 5000)};
    std::array<Buffer<Word>, 2> cubes;
};

/// Holds a scripted device at its next launch, while it is shut.
struct Brake {
    explicit Brake(Script& script) {
        script.on_call = [this](const std::string& line) {
            if (is_shut && line.starts_with("launch")) gate.pass();
        };
    }

    std::atomic<bool> is_shut = false;
    Gate gate;
};

} // namespace

TEST_CASE_METHOD(Cubes, "kernels on resident Buffers give the serial answer among other tasks and views") {
    const unsigned seed = GENERATE(range(1U, 13U));
    CAPTURE(seed);
    script.seed = seed;
    script.devices = 1 + seed % 2;
    script.has_peers = seed % 4 == 1;
    script.limits.merges = seed % 3 == 0;
    script.limits.compute_units = seed % 3 == 0 ? 64 : 0;
    coarseness = seed % 4 == 0 ? 1 : 4;
    open(Bench::scripted, seed);
    for (const std::size_t others : {0, 100, 10, 0}) {
        run(300, others);
        dice.one_in(2) ? check_part() : check_all();
    }
    check_all();
}

TEST_CASE_METHOD(Cubes, "kernels on resident Buffers give the serial answer on a real device", "[device][portable]") {
    open(Bench::real, 1);
    for (const std::size_t others : {0, 0, 100, 0}) {
        run(1000, others);
        check_part();
    }
    check_all();
}

TEST_CASE_METHOD(Workshop, "kernels that wait for room in the lists keep their order, and hold back no other task") {
    Brake brake(script);
    const Buffer<Word> x = start().allocate<Word>(8);
    const Buffer<Word> other = manager->adopt(Words(1));
    task(Increment, gpu(0), inout(x)).spawn().wait();
    brake.is_shut = true;
    constexpr Word flood = 7000;
    HTask last;
    for (Word i = 0; i < flood; ++i) last = task(Increment, gpu(0), inout(x.slice(i % 2 * 4, 4))).spawn();
    task(Increment, CPU_ANY, inout(other)).spawn().wait();

    const bool by_range = GENERATE(false, true);
    Words seen(8);
    std::atomic<bool> came_after = false;
    if (by_range) {
        task(Assign, CPU_ANY, in(x), overwrite(seen)).spawn();
    } else {
        manager->create_task([&] { came_after = last.done(); }).wait_for(last).spawn();
    }
    const HTask cancelled = task(Increment, gpu(0), inout(other)).spawn();
    cancelled.cancel();
    task(Increment, gpu(0), inout(x)).spawn();
    brake.gate.open();
    CHECK_THROWS_AS(cancelled.wait(), Cancelled);
    CHECK(contents(x) == Words(8, flood / 2 + 2));
    manager->wait_all();
    CHECK((by_range ? seen == Words(8, flood / 2 + 1) : came_after.load()));
}

TEST_CASE_METHOD(Workshop, "kernels that wait for room on one device do not hold back another") {
    script.devices = 2;
    Gate gate;
    std::atomic<bool> is_shut = false;
    script.on_call = [&](const std::string& line) {
        if (is_shut && line.starts_with("launch increment")) gate.pass();
    };
    const Buffer<Word> x = start().allocate<Word>(4);
    const Buffer<Word> y = manager->allocate<Word>(4);
    task(Increment, gpu(0), inout(x)).spawn().wait();
    is_shut = true;
    for (int i = 0; i < 7000; ++i) task(Increment, gpu(0), inout(x)).spawn();
    const HTask elsewhere = task(Number, gpu(1), overwrite(y)).spawn();
    CHECK(eventually([&] { return elsewhere.done(); }));
    gate.open();
    CHECK(contents(x) == Words(4, 7001));
}

TEST_CASE_METHOD(Workshop,
                 "a thread that waits for a kernel wakes, though that first waits for room and then for a build") {
    Gate gate;
    std::atomic<bool> is_shut = false;
    script.on_call = [&](const std::string& line) {
        if (is_shut && line.starts_with("launch")) gate.pass();
        if (is_shut && line.starts_with("build")) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    };
    const Buffer<Word> x = start().allocate<Word>(4);
    const Buffer<Word> sum = manager->allocate<Word>(4);
    task(Increment, gpu(0), inout(x)).spawn();
    task(Add, gpu(0), in(x), inout(sum)).spawn().wait();
    is_shut = true;
    for (int i = 0; i < 7000; ++i) task(Increment, gpu(0), inout(x)).spawn();
    const HTask first_fold = task(Add, gpu(0), in(x), reduce(sum, std::plus{}, 0)).spawn();
    std::atomic<bool> has_woken = false;
    const std::jthread waiter([&] {
        first_fold.wait();
        has_woken = true;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    gate.open();
    CHECK(eventually([&] { return has_woken.load(); }));
    CHECK(contents(sum) == Words(4, 7002));
}

TEST_CASE_METHOD(Workshop, "tiles that kernels write side by side, also round a matrix's edge, lose no later write") {
    start();
    constexpr std::size_t ld = 4;
    constexpr std::size_t height = 12;
    Dice dice(3);
    for (int round = 0; round < 400; ++round) {
        const Buffer<Word> x = manager->adopt(Words(height * ld));
        Words expected(x.size());
        const auto increment = [&](Where where, std::size_t first, std::size_t rows, std::size_t cols) {
            task(Increment, where, inout(tile(x, ld, first / ld, first % ld, rows, cols))).spawn();
            for (std::size_t i = 0; i < rows * cols; ++i) ++expected[first + i / cols * ld + i % cols];
        };
        x.prefetch(gpu(0));
        manager->wait_all();
        const std::size_t rows = 2 + dice.below(2);
        std::size_t first = dice.below(ld);
        for (std::size_t tiles = 2 + dice.below(2); tiles != 0; --tiles) {
            increment(gpu(0), first, rows, 1);
            first += dice.one_in(4) ? rows * ld : 1;
        }
        const std::size_t on_host = dice.below(4 * ld);
        increment(CPU_ANY, on_host, 1 + dice.below(5), 1 + dice.below(ld - on_host % ld));
        if (contents(x) != expected) FAIL("round " << round);
    }
    SUCCEED();
}

TEST_CASE_METHOD(Workshop, "only the tiles that kernels have written in a resident Buffer come back") {
    const Buffer<Word> x = start().adopt(Words(cells));
    x.prefetch(gpu(0));
    manager->warm_up();
    task(Increment, gpu(0), inout(x.slice(0, 1))).spawn();
    manager->wait_all();
    Words expected(cells);
    expected[0] = 1;
    for (std::size_t corner = 0; corner < 6; ++corner) {
        const std::size_t row = 5 + corner / 3 * 2;
        const std::size_t col = 1 + corner % 3 * 3;
        task(Increment, gpu(0), inout(tile(x, side, row, col, 2, 3))).spawn().wait();
        for (std::size_t i = 0; i < 6; ++i) ++expected[(row + i / 3) * side + col + i % 3];
    }
    CHECK(bool(contents(x) == expected));
    CHECK(downloaded() == (1 + 6 * 6) * sizeof(Word));
}

TEST_CASE_METHOD(Workshop, "a fault marks what kernels on a resident Buffer wrote, and nothing else") {
    std::atomic<bool> is_broken = false;
    script.on_call = [&](const std::string& line) {
        if (is_broken && line.starts_with("launch")) throw DeviceError("planned");
    };
    const Buffer<Word> x = start().adopt(counting(12));
    x.prefetch(gpu(0));
    const Buffer<Word> y = manager->allocate<Word>(4);
    task(Assign, gpu(0), in(x.slice(0, 4)), overwrite(y)).spawn();
    manager->wait_all();
    task(Assign, gpu(0), in(x.slice(0, 4)), overwrite(x.slice(4, 4))).spawn().wait();
    is_broken = true;
    CHECK_THROWS_AS(task(Assign, gpu(0), in(x.slice(0, 2)), overwrite(x.slice(8, 2))).spawn().wait(), DeviceError);
    is_broken = false;
    CHECK(contents(x.slice(0, 4)) == counting(4));
    CHECK(contents(x.slice(10, 2)) == Words{10, 11});
    for (const std::size_t lost : {4, 8})
        CHECK_HOLDS(message_of<Error>([&] { contents(x.slice(lost, 1)); }), "planned");
}

TEST_CASE_METHOD(Workshop, "kernels whose handles have gone are counted, waited for and blamed like any others") {
    Gate gate;
    std::atomic<bool> is_shut = false;
    const bool is_broken = GENERATE(false, true);
    script.on_call = [&](const std::string& line) {
        if (!is_shut || !line.starts_with("launch")) return;
        gate.pass();
        if (is_broken) throw DeviceError("planned");
    };
    constexpr std::size_t tasks = 100;
    const Buffer<Word> x = start().allocate<Word>(tasks);
    task(Increment, gpu(0), inout(x)).spawn().wait();
    is_shut = true;
    TaskGroup group(*manager);
    for (std::size_t i = 0; i < tasks; ++i)
        group.create_task(Increment, inout(x.slice(i, 1))).NDrange({1}).set_cpu(gpu(0)).spawn();
    manager->create_task([] {}).spawn().wait();
    CHECK(manager->stats().unfinished == tasks);
    gate.open();
    if (is_broken) {
        const std::string message = message_of<Error>([&] { group.wait(); });
        CHECK_HOLDS(message, "planned");
        CHECK_HOLDS(message, "ExpressTest.cc:");
        CHECK(manager->stats().failures == tasks);
        CHECK_HOLDS(message_of<Error>([&] { contents(x.slice(tasks / 2, 1)); }), "planned");
    } else {
        group.wait();
        CHECK(contents(x) == Words(tasks, 2));
    }
    CHECK(manager->stats().unfinished == 0);
}

TEST_CASE_METHOD(Workshop, "a fill comes to share one launch with packs and kernels, unless one has a timeout") {
    script.limits.merges = true;
    script.limits.compute_units = 64;
    start().warm_up();
    const Buffer<Word> x = manager->adopt(counting(cells));
    x.prefetch(gpu(0));
    const auto count = [&](std::string_view start) {
        return std::ranges::count_if(script.log({"fill", "launch"}),
                                     [&](const std::string& line) { return line.starts_with(start); });
    };
    const auto is_one_launch = [&](bool has_timeout) {
        const Buffer<Word> y = manager->allocate<Word>(cells);
        const auto before = std::pair(count(""), count("launch merged"));
        const auto part = [](const Buffer<Word>& cube) { return box(cube, {side, side, side}, {1, 0, 0}, {2, 2, 2}); };
        HTask add = task(Add, gpu(0), in(part(x)), inout(part(y)));
        if (has_timeout) add.set_timeout(std::chrono::minutes(1));
        add.spawn().wait();
        const auto after = std::pair(count(""), count("launch merged"));
        if (has_timeout) CHECK(after.second == before.second);
        if (contents(y.slice(side, 4)) != Words{0, side + 1, side + 2, 0}) FAIL("the Buffer was not zero");
        return after == std::pair(before.first + 1, before.second + 1);
    };
    CHECK_FALSE(is_one_launch(false));
    bool has_merged = false;
    for (int round = 0; round < 2000 && !has_merged; ++round) {
        has_merged = is_one_launch(false);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    CAPTURE(script.log({"fill", "launch"}).back());
    REQUIRE(has_merged);
    CHECK_FALSE(is_one_launch(true));
}

TEST_CASE_METHOD(Workshop, "kernels on ever new ranges of a resident Buffer keep their order", "[huge]") {
    constexpr std::size_t words = 80000;
    const Buffer<Word> x = start().allocate<Word>(words + 1);
    task(Increment, gpu(0), inout(x)).spawn().wait();
    for (std::size_t i = 0; i < words; ++i) task(Add, gpu(0), in(x.slice(i, 1)), inout(x.slice(i + 1, 1))).spawn();
    CHECK(bool(contents(x) == counting(words + 1, 1)));
}

} // namespace express_test

#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <atomic>
#include <stdexcept>
#include <thread>
#include <tuple>

namespace loop_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Below = 10 };

/// Loops that count up to a limit.
struct Loops : Workshop {
    void open(Bench bench, const Config& config = plain_config()) {
        start(bench, config);
        script.kernels.push_back({"below", "pvp", [](const ScriptedCall& call) {
                                      *call.words(2) = *call.words(0) < call.value(1) ? 1 : 0;
                                  }});
        if (bench == Bench::scripted) return manager->gpu_register_source(Below, "", "below");
        register_kernel(*manager, Below,
                        "kernel void below(global const uint* x, uint limit, global uint* go) { *go = *x < limit; }",
                        "below");
    }

    template <class Counts, class Flag>
    Recording counting_to(Word limit, Counts& counts, Flag& flag, Where where) {
        return manager->record([&] {
            task(Increment, where, inout(counts)).spawn();
            manager->create_task(Below, in(counts), limit, overwrite(flag)).no_NDrange().set_cpu(GPU_ANY).spawn();
        });
    }

    void check_counts(Where where) {
        Words lent(100);
        Word go = 1;
        const Recording on_lent = counting_to(7, lent, go, where);
        on_lent.spawn_while(in(go), 5);
        Words seen(100);
        task(Assign, GPU_ANY, in(lent), overwrite(seen)).spawn();
        on_lent.spawn_while(in(go), 100).wait();
        CHECK(lent == Words(100, 7));
        on_lent.spawn_while(in(go), 100);
        manager->wait_all();
        CHECK(seen == Words(100, 5));
        CHECK(lent == Words(100, 7));
        CHECK(manager->stats().tasks == 2 * 7 + 1);

        const Buffer<Word> counts = manager->allocate<Word>(100);
        const Buffer<Word> flag = manager->adopt(Words{1});
        counting_to(30, counts, flag, where).spawn_while(in(flag), 100);
        CHECK(contents(counts) == Words(100, 30));
    }

    /// Has the scripted device loop by itself, so many rounds at a time.
    void open_repeating(unsigned rounds_a_batch) {
        script.limits.repeats = true;
        script.rounds_a_batch = rounds_a_batch;
        open(Bench::scripted);
    }

    [[nodiscard]] bool runs_cuda() const {
        return kernel_languages() == "cuda" && manager->devices().front().has_backend("CUDA");
    }

    /// A loop whose rounds need fresh private copies, of more kinds than one kernel on a card refills.
    void check_reductions() {
        constexpr Word rounds = 200;
        constexpr std::size_t targets = 40;
        const Buffer<Word> counts = manager->allocate<Word>(20000);
        const Buffer<Word> flag = manager->adopt(Words{1});
        const Buffer<Word> sums = manager->allocate<Word>(counts.size());
        const Buffer<Word> highest = manager->allocate<Word>(3 * targets);
        const Recording counting = counting_to(rounds, counts, flag, GPU_ANY);
        const Recording step = manager->record([&] {
            counting.spawn();
            for (int i = 0; i < 3; ++i) task(Add, GPU_ANY, in(counts), reduce(sums, std::plus{}, 0)).spawn();
            for (Word i = 0; i < targets; ++i) {
                task(Add, GPU_ANY, in(counts.slice(0, 3)), reduce(highest.slice(3 * i, 3), std::ranges::max, i))
                    .spawn();
            }
        });
        step.spawn_while(in(flag), 1000).wait();
        CHECK(contents(sums) == Words(sums.size(), 3 * rounds * (rounds + 1) / 2));
        const Words found = contents(highest);
        for (Word i = 0; i < found.size(); ++i) CHECK(found[i] == rounds + i / 3);
        CHECK(manager->stats().tasks == rounds * step.size());
    }

    /// A loop of many small, unlike tasks that follow each other, which a card merges.
    void check_merged() {
        constexpr Word rounds = 200;
        constexpr std::size_t strips = 12;
        manager->warm_up();
        const Buffer<Word> flag = manager->adopt(Words{1});
        const Buffer<Word> all = manager->allocate<Word>(3 * strips * 1024);
        const auto strip = [&](std::size_t array, std::size_t i) { return all.slice((3 * i + array) * 1024, 1024); };
        const Recording step = manager->record([&] {
            for (std::size_t i = 0; i < strips; ++i) {
                // Work-groups of different sizes keep them from fusing.
                const auto spawn = [&](HTask made) { made.NDrange({1024}, {std::size_t{32} << i % 4}).spawn(); };
                spawn(task(Increment, GPU_ANY, inout(strip(0, i))));
                spawn(task(Assign, GPU_ANY, in(strip(0, i)), overwrite(strip(1, i))));
                spawn(task(Add, GPU_ANY, in(strip(1, i)), inout(strip(2, i))));
            }
            manager->create_task(Below, in(strip(0, 0)), rounds, overwrite(flag)).no_NDrange().set_cpu(GPU_ANY).spawn();
        });
        step.spawn_while(in(flag), 1000).wait();
        for (std::size_t i = 0; i < strips; ++i) CHECK(contents(strip(2, i)) == Words(1024, rounds * (rounds + 1) / 2));
    }
};

} // namespace

TEST_CASE_METHOD(Loops,
                 "a loop runs until its flag is zero or its rounds are spent, in its place in the serial order") {
    const unsigned seed = GENERATE(range(0U, 20U));
    CAPTURE(seed);
    vary_devices(seed);
    script.limits.repeats = seed % 3 != 0;
    Config config = plain_config();
    config.check = seed % 7 == 3;
    open(Bench::scripted, config);
    check_counts(GENERATE(GPU_ANY, CPU_ANY));
}

TEST_CASE_METHOD(Loops, "a loop gives the same on a real device", "[device][portable]") {
    open(GENERATE(Bench::real, Bench::real_in_place));
    check_counts(GENERATE(GPU_ANY, CPU_ANY));
}

TEST_CASE_METHOD(Loops, "a loop of kernels moves only its flag, in one list a round, and its caller does not wait") {
    open(Bench::scripted);
    const Buffer<Word> counts = manager->allocate<Word>(1000);
    const Buffer<Word> flag = manager->adopt(Words{1});
    Gate gate;
    manager->create_task([&](std::span<const Word>) { gate.pass(); }, in(flag)).spawn();
    const HTask loop = counting_to(50, counts, flag, GPU_ANY).spawn_while(in(flag), 100);
    CHECK_FALSE(loop.done());
    gate.open();
    loop.wait();
    CHECK(uploaded() == sizeof(Word));
    CHECK(downloaded() == 50 * sizeof(Word));
    CHECK(manager->stats().lists == 50);
}

TEST_CASE_METHOD(Loops, "a device that can loop runs a batch of rounds in each list, and they all count") {
    open_repeating(20);
    Words counts(1000);
    Word go = 1;
    const Recording step = counting_to(50, counts, go, GPU_ANY);
    const auto done = [&] {
        const Stats stats = manager->stats();
        CHECK(stats.workers.back().tasks == stats.tasks);
        CHECK(stats.launches == stats.tasks);
        return std::tuple(counts.back(), stats.tasks, stats.lists);
    };
    // The last list of each loop brings the counts back.
    step.spawn_while(in(go), 25).wait();
    CHECK(done() == std::tuple(25, 2 * 25, 2 + 1));
    step.spawn_while(in(go), 100).wait();
    CHECK(done() == std::tuple(50, 2 * 50, 2 * (2 + 1)));
    CHECK(script.log({"repeat"}).size() == 4);
}

TEST_CASE_METHOD(Loops, "a batch tests every byte of its flag") {
    open_repeating(100);
    const Buffer<Word> counts = manager->allocate<Word>(1);
    Word left = -Word{600};
    const Recording step = manager->record([&] {
        task(Increment, GPU_ANY, inout(left)).spawn();
        task(Increment, GPU_ANY, inout(counts)).spawn();
    });
    step.spawn_while(in(left), 1000).wait();
    CHECK(contents(counts) == Words{600});
    CHECK(script.log({"repeat"}).size() == 6);
}

TEST_CASE_METHOD(Loops, "a fault in a batch ends its loop, and the device takes the next") {
    open_repeating(10);
    Words counts(4);
    Word go = 1;
    const Recording step = counting_to(50, counts, go, GPU_ANY);
    int batches = 0;
    script.on_call = [&](const std::string& line) {
        if (line == "repeat" && ++batches == 3) throw DeviceError("planned");
    };
    CHECK_HOLDS(message_of<DeviceError>([&] { step.spawn_while(in(go), 100).wait(); }), "the loop over");
    counts.assign(4, 0);
    go = 1;
    step.spawn_while(in(go), 100).wait();
    CHECK(counts == Words(4, 50));
    CHECK(batches == 3 + 5);
}

TEST_CASE_METHOD(Loops, "a loop downloads only its flag, though that lies beside many blocks of its array") {
    open(Bench::scripted);
    constexpr std::size_t blocks = 30;
    const Buffer<Word> all = manager->adopt(Words(3 * blocks + 1, 1));
    const Buffer<Word> flag = all.slice(3 * blocks, 1);
    const Recording step = manager->record([&] {
        for (std::size_t i = 0; i < blocks; ++i) task(Increment, GPU_ANY, inout(all.slice(3 * i, 3))).spawn();
        task(Increment, GPU_ANY, inout(flag)).spawn();
    });
    for (int loop = 0; loop < 2; ++loop) step.spawn_while(in(flag), 20).wait();
    CHECK(script.log({"download 4"}).size() >= 2 * 19);
    CHECK(downloaded() < sizeof(Word) * 4 * all.size());
    CHECK(contents(all) == Words(all.size(), 41));
}

TEST_CASE_METHOD(Loops, "each round of a batch starts with fresh private copies") {
    open_repeating(50);
    check_reductions();
    CHECK(script.log({"repeat"}).size() == 4);
}

TEST_CASE_METHOD(Loops, "each round of a batch starts its merged launches afresh") {
    script.seed = GENERATE(range(0U, 3U));
    script.limits.compute_units = 100;
    script.limits.merges = true;
    open_repeating(50);
    check_merged();
    CHECK(script.log({"repeat"}).size() == 4);
    CHECK(manager->stats().launches == 200);
}

TEST_CASE_METHOD(Loops, "reductions and merged launches loop on a real device, and on CUDA in few lists",
                 "[device][portable]") {
    open(Bench::real);
    SECTION("reductions") {
        check_reductions();
    }
    SECTION("merged launches") {
        check_merged();
        if (runs_cuda()) CHECK(manager->stats().launches == 200);
    }
    if (runs_cuda()) CHECK(manager->stats().lists < 100);
}

TEST_CASE_METHOD(Loops, "a cancel and other tasks get through to a device that loops", "[device][portable]") {
    script.limits.repeats = true;
    open(GENERATE(Bench::scripted, Bench::real));
    const Buffer<Word> counts = manager->allocate<Word>(1);
    const Buffer<Word> flag = manager->adopt(Words{1});
    constexpr Word most = 2'000'000;
    const HTask loop = counting_to(UINT32_MAX, counts, flag, GPU_ANY).spawn_while(in(flag), most);
    while (manager->stats().lists < 10) std::this_thread::yield();
    Words other(4);
    task(Increment, GPU_ANY, inout(other)).set_priority(1).spawn().wait();
    CHECK(other == Words(4, 1));
    loop.cancel();
    CHECK_THROWS_AS(loop.wait(), Cancelled);
    CHECK(manager->stats().tasks < most);
}

TEST_CASE_METHOD(Loops, "many loops at once run single rounds, which fuse, and a later one runs batches again") {
    open_repeating(1000);
    constexpr std::size_t loops = 16;
    const Buffer<Word> counts = manager->allocate<Word>(loops);
    const Buffer<Word> flags = manager->adopt(Words(loops, 1));
    const auto loop = [&](std::size_t i, Word limit) {
        const Buffer<Word> count = counts.slice(i, 1);
        const Buffer<Word> flag = flags.slice(i, 1);
        counting_to(limit, count, flag, GPU_ANY).spawn_while(in(flag), 40);
    };
    Gate gate;
    manager->create_task([&](std::span<const Word>) { gate.pass(); }, in(flags)).spawn();
    for (std::size_t i = 0; i < loops; ++i) loop(i, 100);
    static_cast<void>(manager->stats());
    gate.open();
    manager->wait_all();
    CHECK(contents(counts) == Words(loops, 40));
    CHECK(manager->stats().launches < loops * 40);

    const std::uint64_t lists = manager->stats().lists;
    loop(0, 100);
    manager->wait_all();
    CHECK(manager->stats().lists - lists == 1);
}

TEST_CASE_METHOD(Loops, "a loop brings lent memory back once, after its last round") {
    open(Bench::scripted);
    Words counts(1000);
    Word go = 1;
    counting_to(50, counts, go, GPU_ANY).spawn_while(in(go), GENERATE(50, 100)).wait();
    CHECK(counts == Words(1000, 50));
    CHECK(downloaded() == (50 + counts.size()) * sizeof(Word));
}

TEST_CASE_METHOD(Loops, "a post inside a loop reads its task's outputs, but spawns nothing") {
    open(Bench::scripted);
    const Buffer<Word> other = manager->allocate<Word>(4);
    task(Increment, GPU_ANY, inout(other)).spawn();
    const auto loop_with = [&](const std::function<void(const Buffer<Word>&)>& post) {
        const Buffer<Word> flag = manager->adopt(Words{1});
        manager->record([&] { task(Increment, GPU_ANY, inout(flag)).set_post([&] { post(flag); }).spawn(); })
            .spawn_while(in(flag), 3)
            .wait();
    };
    Words seen;
    loop_with([&](const Buffer<Word>& flag) { seen.push_back(flag.read()[0]); });
    CHECK(seen == Words{2, 3, 4});
    const auto spawns = [&](const Buffer<Word>&) { task(Increment, GPU_ANY, inout(other)).spawn(); };
    CHECK_HOLDS(message_of<UsageError>([&] { loop_with(spawns); }), "a post inside spawn_while() cannot spawn");
    CHECK(contents(other) == Words(4, 1));
}

TEST_CASE_METHOD(Loops, "a loop ends at a failure or a cancel, and is skipped if an input is marked") {
    open(Bench::scripted);
    std::atomic<Word> rounds = 0;
    Word go = 1;
    const auto step = [&](Word&) {
        if (++rounds == 3) throw std::runtime_error("third");
    };
    const Recording failing = manager->record([&] { manager->create_task(step, inout(go)).spawn(); });
    const HTask first = failing.spawn_while(in(go), 100);
    const HTask second = failing.spawn_while(in(go), 100);
    CHECK_THROWS_AS(second.wait(), Skipped);
    CHECK_THROWS_WITH(first.wait(), "third");
    CHECK(rounds == 3);

    const Buffer<Word> counts = manager->allocate<Word>(1);
    const Buffer<Word> flag = manager->adopt(Words{1});
    const HTask endless = counting_to(UINT32_MAX, counts, flag, GPU_ANY).spawn_while(in(flag), UINT64_MAX);
    while (manager->stats().lists < 5) std::this_thread::yield();
    endless.cancel();
    CHECK_THROWS_AS(endless.wait(), Cancelled);
}

TEST_CASE_METHOD(Loops, "a loop meets and leaves marks only on the bytes that its tasks name") {
    open(Bench::scripted);
    const Where where = GENERATE(GPU_ANY, CPU_ANY);
    const Buffer<Word> grid = manager->allocate<Word>(8);
    const Buffer<Word> flag = manager->adopt(Words{1});
    const Buffer<Word> gap = grid.slice(2, 2);
    const auto left = tile(grid, 4, 0, 0, 2, 2);
    const Recording step = manager->record([&] {
        task(Increment, where, inout(left)).spawn();
        task(Increment, where, inout(flag)).spawn();
    });
    const auto mark = [&](const Buffer<Word>& words) {
        const auto fails = [](std::span<Word>) { throw std::runtime_error("marked"); };
        CHECK_THROWS_WITH(manager->create_task(fails, inout(words)).spawn().wait(), "marked");
    };
    SECTION("a mark between a tile's rows does not skip it, and stays") {
        mark(gap);
        step.spawn_while(in(flag), 3).wait();
        CHECK(contents(grid.slice(4, 4)) == Words{3, 3, 0, 0});
        CHECK_THROWS_AS(gap.read(), Skipped);
    }
    SECTION("when skipped, it marks the tile but not what lies between its rows") {
        mark(flag);
        CHECK_THROWS_AS(step.spawn_while(in(flag), 3).wait(), Skipped);
        CHECK_THROWS_AS(grid.slice(4, 2).read(), Skipped);
        CHECK(contents(gap) == Words(2));
    }
    SECTION("a flag between a tile's rows is not written") {
        CHECK_THROWS_AS(step.spawn_while(in(gap.slice(0, 1)), 3), ArgumentError);
    }
}

TEST_CASE_METHOD(Loops, "a loop that could not work is refused with the cause") {
    open(Bench::scripted);
    Words counts(2);
    Word go = 1;
    Word other = 1;
    float real = 1;
    const Recording step = counting_to(3, counts, go, GPU_ANY);
    CHECK_HOLDS(message_of<ArgumentError>([&] { step.spawn_while(in(other), 9); }), "no recorded task writes the flag");
    CHECK_HOLDS(message_of<ArgumentError>([&] { step.spawn_while(in(real), 9); }), "one integer or bool");
    CHECK_HOLDS(message_of<ArgumentError>([&] { step.spawn_while(in(counts), 9); }), "one integer or bool");
    CHECK_HOLDS(message_of<UsageError>([&] { counting_to(3, counts, go, cpu(0)).spawn_while(in(go), 9); }),
                "is set to one CPU worker, so it cannot be in a loop");
    const HTask inside = manager->create_task([&] { step.spawn_while(in(go), 9); }).spawn();
    CHECK_HOLDS(message_of<UsageError>([&] { inside.wait(); }), "only the program may loop");
    step.spawn_while(in(go), 0).wait();
    CHECK(counts == Words(2));
}

} // namespace loop_test

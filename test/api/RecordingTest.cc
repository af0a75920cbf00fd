#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Rehearsals.h"
#include "Workshop.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>

namespace recording_test {

using namespace ceria;
using namespace ceria::test;

namespace {

/// Random tasks on three stores, which it runs in rounds, with a failure or a host edit before some.
struct Rehearsal : Workshop {
    static constexpr std::size_t unit = 128;
    static constexpr std::size_t units = 12;

    /// All that a program can see afterwards.
    using Outcome = std::tuple<std::vector<Words>, std::vector<std::string>, std::uint64_t>;

    Outcome play(Bench bench, unsigned seed, bool replays) {
        Dice dice(seed);
        script.seed = seed;
        script.devices = 1 + dice.below(2);
        script.devices_in_place = dice.below(4) / 3;
        script.has_peers = dice.one_in(2);
        Config config = plain_config();
        config.device_memory = dice.one_in(4) ? 20 * unit * sizeof(Word) : 1 << 20;
        config.fuse = !dice.one_in(4);
        start(bench, config);
        devices = manager->devices().size();

        Words array = counting(units * unit, 7);
        lent = counting(units * unit);
        buffers = {manager->adopt(array), manager->allocate<Word>(units * unit)};
        TaskGroup group(*manager);
        TaskGroup* const home = dice.one_in(3) ? &group : nullptr;
        const std::function<void()> body = [&] { spawn_tasks(seed, home); };
        const Recording recording = replays ? manager->record(body) : Recording();

        Outcome outcome;
        auto& [words, failures, tasks] = outcome;
        for (int round = 0; round < 5; ++round) {
            const std::size_t store = dice.below(3);
            const std::size_t first = dice.below(units * unit - 9);
            if (dice.one_in(10)) {
                // Timing would decide which tasks in flight are cancelled.
                wait(group, failures);
                group.cancel();
            }
            if (dice.one_in(4)) {
                on(store, first, 9, [&](auto range) {
                    manager->create_task([](std::span<Word>) { throw std::domain_error("planned"); }, inout(range))
                        .spawn();
                });
            } else if (dice.one_in(2)) {
                on(store, first, 9, [&](auto range) { task(Number, CPU_ANY, overwrite(range)).spawn(); });
            }
            replays ? static_cast<void>(recording.spawn()) : body();
            if (round == 4 || dice.one_in(2)) wait(group, failures);
        }
        words = {lent, array};
        for (const Buffer<Word>& buffer : buffers) note_units(buffer, words);
        tasks = manager->stats().tasks;
        buffers = {};
        return outcome;
    }

    template <class Use>
    void on(std::size_t store, std::size_t first, std::size_t count, Use use) {
        store == 2 ? use(std::span(lent).subspan(first, count)) : use(buffers.at(store).slice(first, count));
    }

    void spawn_tasks(unsigned seed, TaskGroup* group) {
        Dice dice(~seed);
        const Where usual = dice.one_in(2) ? GPU_ANY : gpu(int(dice.below(devices)));
        const std::size_t step = dice.one_in(5) ? 1 : unit;
        for (std::size_t i = 0, count = 2 + dice.below(30); i < count; ++i) {
            const std::size_t size = unit * (1 + dice.below(3));
            const auto place = [&] { return dice.below((units * unit - size) / step + 1) * step; };
            const std::size_t from = dice.below(3);
            const std::size_t to = (from + 1 + dice.below(2)) % 3;
            const Where where = dice.one_in(12) ? CPU_ANY : dice.one_in(12) ? gpu(int(devices - 1)) : usual;
            const auto spawn = [&](Command command, const auto&... arguments) {
                HTask made =
                    group ? group->create_task(command, arguments...) : manager->create_task(command, arguments...);
                made.NDrange({size}).set_cpu(where).set_name(std::to_string(i)).spawn();
            };
            on(from, place(), size, [&](auto x) {
                on(to, place(), size, [&](auto y) {
                    switch (dice.below(6)) {
                    case 4: return spawn(Add, in(x), reduce(y, std::plus{}, Word(i)));
                    case 5: return spawn(Add, in(x), reduce(y, std::ranges::max, 0));
                    case 0: return spawn(Increment, inout(y));
                    case 1: return spawn(Assign, in(x), overwrite(y));
                    case 2: return spawn(Add, in(x), inout(y));
                    default: return spawn(Number, overwrite(y));
                    }
                });
            });
        }
    }

    void wait(TaskGroup& group, std::vector<std::string>& failures) {
        const auto note = [&](const auto& wait, const auto& list) {
            try {
                wait();
            } catch (const std::exception& error) {
                failures.emplace_back(error.what());
            }
            for (const TaskFailure& failure : list()) failures.push_back(failure.message);
        };
        note([&] { manager->wait_all(); }, [&] { return manager->failures(); });
        note([&] { group.wait(); }, [&] { return group.failures(); });
    }

    /// A marked unit is left empty.
    static void note_units(const Buffer<Word>& buffer, std::vector<Words>& words) {
        for (std::size_t first = 0; first < buffer.size(); first += unit) {
            try {
                words.push_back(contents(buffer.slice(first, unit)));
            } catch (const Skipped&) {
                words.emplace_back();
            }
        }
    }

    std::size_t devices = 0;
    Words lent;
    std::array<Buffer<Word>, 2> buffers;
};

} // namespace

TEST_CASE("replays give the bytes, errors and counts that spawning the tasks again does") {
    rehearse_on_scripted_devices<Rehearsal>(number_from("RECORDING_PROGRAMS", 150));
}

TEST_CASE("replays equal spawning again on the machine's devices", "[device][portable]") {
    const Bench bench = GENERATE(Bench::real, Bench::real_in_place);
    rehearse_on<Rehearsal>(bench, 8);
}

TEST_CASE_METHOD(Workshop, "a replay's kernel that overwrites bytes lifts the mark that another group keeps on them") {
    start();
    Words x(4);
    const Recording renews = manager->record([&] {
        task(Increment, gpu(0), inout(x)).spawn();
        task(Number, gpu(0), overwrite(x)).spawn();
    });
    TaskGroup group(*manager);
    const auto fail = [](std::span<Word> /*words*/) { throw std::runtime_error("planned"); };
    const HTask failed = group.create_task(fail, inout(x)).set_post([](const std::exception_ptr&) {}).spawn();
    REQUIRE(eventually([&] { return failed.done(); }));
    renews.spawn().wait();
    group.create_task(Increment, inout(x)).NDrange({4}).spawn().wait();
    CHECK(x == counting(4, 1));
}

TEST_CASE_METHOD(Workshop, "a mark that a replay's reductions leave in place lifts at the next wait") {
    start();
    const Words x(4, 1);
    Words sum(4);
    const Recording adds = manager->record([&] {
        for (int i = 0; i < 4; ++i) task(Add, gpu(0), in(x), reduce(sum, std::plus{}, 0)).spawn();
    });
    manager->create_task([](std::span<Word>) { throw std::domain_error("planned"); }, inout(sum)).spawn();
    adds.spawn();
    CHECK_THROWS_AS(manager->wait_all(), std::domain_error);
    task(Increment, gpu(0), inout(sum)).spawn().wait();
    CHECK(sum == Words(4, 5));
}

TEST_CASE_METHOD(Workshop, "reductions stay in a replay, with one fold for all that go to one range",
                 "[device][portable]") {
    const Bench bench = GENERATE(Bench::scripted, Bench::real, Bench::real_in_place);
    start(bench);
    const Buffer<Word> parts = manager->adopt(Words(640, 1));
    const Buffer<Word> sum = manager->allocate<Word>(16);
    const Buffer<Word> seen = manager->allocate<Word>(16);
    const Recording step = manager->record([&] {
        for (std::size_t at = 0; at < parts.size(); at += 16)
            task(Add, gpu(0), in(parts.slice(at, 16)), reduce(sum, std::plus{}, 0)).spawn();
        task(Add, gpu(0), in(sum), inout(seen)).spawn();
    });
    step.spawn().wait();
    const Stats before = manager->stats();
    for (int round = 0; round < 9; ++round) step.spawn();
    manager->wait_all();
    if (bench != Bench::real_in_place) {
        CHECK(manager->stats().launches - before.launches == 9 * 3);
        CHECK(manager->stats().bytes_downloaded == 0);
    }
    CHECK(contents(sum) == Words(16, 400));
    CHECK(contents(seen) == Words(16, 40 * 55));
}

TEST_CASE_METHOD(Workshop, "a recording has run nothing, and its kernels replay as one list, fused by level",
                 "[device][portable]") {
    const Bench bench = GENERATE(Bench::scripted, Bench::real, Bench::real_in_place);
    start(bench);
    const bool is_card = bench != Bench::scripted && manager->devices().front().kind == DeviceInfo::Kind::gpu;
    std::vector<Words> arrays(20, Words(100));
    const Recording recording = manager->record([&] {
        for (int step = 0; step < 60; ++step) {
            for (Words& array : arrays) task(Increment, gpu(0), inout(array)).spawn();
        }
    });
    CHECK(recording.size() == 1200);
    manager->wait_all();
    CHECK(manager->stats().tasks == 0);
    std::uint64_t launches_before = 0;
    for (Word round = 1; round <= 4; ++round) {
        recording.spawn();
        manager->wait_all();
        CHECK(arrays == std::vector(20, Words(100, 160 * round - 100)));
        for (Words& array : arrays) std::ranges::fill(array, 160 * round);
        const Stats stats = manager->stats();
        CHECK(std::tuple(stats.tasks, stats.lists) == std::tuple(1200 * round, round));
        // A card may merge the levels too.
        const std::uint64_t launches = stats.launches - std::exchange(launches_before, stats.launches);
        CHECK((launches == 60 || (launches == 1 && is_card)));
    }
}

TEST_CASE_METHOD(Workshop, "small replays of different recordings share their launches", "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    constexpr std::size_t recordings = 20;
    const Buffer<Word> all = manager->allocate<Word>(recordings * 256);
    std::vector<Recording> steps;
    for (std::size_t i = 0; i < recordings; ++i) {
        const Buffer<Word> x = all.slice(256 * i, 128);
        const Buffer<Word> y = all.slice(256 * i + 128, 128);
        steps.push_back(manager->record([&] {
            for (const Buffer<Word>& half : {x.slice(0, 64), x.slice(64, 64)})
                task(Increment, gpu(0), inout(half)).spawn();
            task(Add, gpu(0), in(x), inout(y)).spawn();
        }));
    }
    const auto launches_for_two_rounds = [&] {
        const std::uint64_t before = manager->stats().launches;
        Gate gate;
        manager->create_task([&](std::span<const Word>) { gate.pass(); }, in(all)).spawn();
        for (std::size_t i = 0; i < 2 * recordings; ++i) steps[i % recordings].spawn();
        static_cast<void>(manager->stats());
        gate.open();
        manager->wait_all();
        return manager->stats().launches - before;
    };
    launches_for_two_rounds();
    CHECK(launches_for_two_rounds() <= 4);
    const Words words = contents(all);
    for (std::size_t i = 0; i < words.size(); i += 64) CHECK(words[i] == (i % 256 < 128 ? 4 : 1 + 2 + 3 + 4));
}

TEST_CASE_METHOD(Workshop, "unequal blocks of an array come to share one copy, unless a kernel needs them aligned") {
    const bool needs_alignment = GENERATE(false, true);
    script.largest_rewritten_group = needs_alignment ? 256 : 1024; // The original form takes only aligned ranges.
    start();
    constexpr int note_place = 10;
    std::vector<const Word*> places;
    script.kernels.push_back({"note", "p", [&](const ScriptedCall& call) { places.push_back(call.words(0)); }});
    manager->gpu_register_source(note_place, "", "note");
    // A device is not sure to take so large a work-group, and this shows in which form it does.
    const auto note = [&](std::span<Word> block) {
        manager->create_task(note_place, inout(block)).NDrange({512}, {512}).set_cpu(gpu(0)).spawn();
    };
    Words array(40 * 41 / 2);
    note(array);
    manager->wait_all();
    const Recording step = manager->record([&] {
        for (std::size_t size = 1; size <= 40; ++size) {
            const std::span block = std::span(array).subspan(size * (size - 1) / 2, size);
            task(Increment, gpu(0), inout(block)).spawn();
            note(block);
        }
    });
    for (int round = 0; round < 3; ++round) {
        places.clear();
        step.spawn().wait();
    }
    CHECK(array == Words(array.size(), 3));
    const auto [lowest, highest] = std::ranges::minmax(places);
    CHECK((highest - lowest == std::ssize(array) - 40) == !needs_alignment);
    CHECK(manager->stats().lists == 1 + 3);
}

TEST_CASE_METHOD(Workshop, "a replay keeps the recorded values, and each task's params", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    register_kernel(*manager, 10, "kernel void add(global const long* params, global uint* x) { *x += params[1]; }",
                    "add");
    register_kernel(*manager, 11, "kernel void times(uint factor, global uint* x) { *x *= factor; }", "times");
    Words x(8, 1);
    Word factor = 2;
    const Recording recording = manager->record([&] {
        for (std::size_t i = 0; i < x.size(); ++i) {
            manager->create_task(10).set_param(0, 0).set_param(1, i).set_inData(0, x[i]).flip().spawn();
            manager->create_task(11, factor, inout(x[i])).no_NDrange().spawn();
        }
    });
    factor = 100;
    for (int round = 0; round < 3; ++round) recording.spawn();
    manager->wait_all();
    for (Word i = 0; i < x.size(); ++i) CHECK(x[i] == 8 + 14 * i);
}

TEST_CASE_METHOD(Workshop, "callables, posts, edges, tags, tiles and reductions are replayed, also inside a task") {
    start();
    const auto witness = std::make_shared<int>();
    Words matrix(9);
    Words total(4);
    std::vector<int> order;
    Recording recording = manager->record([&] {
        auto first = [&, uncopyable = std::unique_ptr<int>(), witness] { order.push_back(1); };
        const HTask one = manager->create_task(std::move(first)).spawn();
        manager->create_task([&] { order.push_back(2); }).wait_for(one).set_tag(Tag(1)).spawn();
        task(Increment, GPU_ANY, inout(tile(matrix, 3, 1, 1, 2, 2))).spawn();
        task(Add, GPU_ANY, in(tile(matrix, 3, 1, 1, 2, 2)), reduce(total, std::plus(), 0))
            .wait_for(Tag(1))
            .set_post([&, witness] { order.push_back(3); })
            .spawn();
    });
    recording.spawn();
    manager->wait_all();
    manager->record([&] { recording.spawn(); }).spawn();
    manager->wait_all();
    manager->create_task([&](std::span<Word>, std::span<Word>) { recording.spawn(); }, inout(matrix), inout(total))
        .spawn()
        .wait();
    CHECK(order == std::vector{1, 2, 3, 1, 2, 3, 1, 2, 3});
    CHECK(total == Words(4, 6));
    recording = {};
    CHECK(witness.use_count() == 1);
}

TEST_CASE_METHOD(Workshop, "a wait that lifts a mark does not lift it for a replay spawned before") {
    start();
    Words spoilt(4);
    Words gated(4);
    Words result(4, 9);
    const Recording recording = manager->record([&] {
        task(Increment, GPU_ANY, inout(gated)).spawn();
        task(Assign, GPU_ANY, in(spoilt), overwrite(result)).spawn();
    });
    Gate gate;
    manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(gated)).spawn();
    const HTask failed =
        manager->create_task([](std::span<Word>) { throw std::domain_error("planned"); }, inout(spoilt)).spawn();
    recording.spawn();
    CHECK_THROWS_AS(failed.wait(), std::domain_error);
    gate.open();
    CHECK_THROWS_AS(manager->wait_all(), Skipped);
    CHECK(gated == Words(4, 1));
    CHECK(result == Words(4, 9));
}

TEST_CASE_METHOD(Workshop, "a member that a kernel refuses fails alone, in every replay") {
    start();
    Words x(4);
    std::vector<float> wrong(4);
    const Recording recording = manager->record([&] {
        task(Increment, GPU_ANY, inout(wrong)).spawn();
        task(Increment, GPU_ANY, inout(x)).spawn();
    });
    for (int round = 0; round < 2; ++round) {
        recording.spawn();
        CHECK_THROWS_AS(manager->wait_all(), ArgumentError);
        CHECK(manager->failures().size() == 1);
    }
    CHECK(x == Words(4, 2));
}

TEST_CASE_METHOD(Workshop, "members that cannot be bundled need no CPU worker, and go through the host once at most") {
    start(Bench::scripted, plain_config(1));
    const Buffer<Word> x = manager->allocate<Word>(70000);
    TaskGroup group(*manager);
    const Recording recording = manager->record([&] {
        // No device is sure to take that grid.
        for (int i = 0; i < 2; ++i)
            group.create_task(Increment, inout(x)).NDrange({1, 70000}, {1, 1}).set_cpu(GPU_ANY).spawn();
    });
    Gate gate;
    const HTask occupant = manager->create_task([&] { gate.pass(); }).spawn();
    for (int round = 0; round < 4; ++round) {
        recording.spawn();
        group.wait();
    }
    gate.open();
    occupant.wait();
    CHECK(downloaded() == x.size() * sizeof(Word));
    CHECK((contents(x) == Words(70000, 8)));

    const Recording astray = manager->record([&] {
        for (int i = 0; i < 2; ++i) task(Increment, gpu(3), inout(x)).spawn();
    });
    CHECK_THROWS_AS(astray.spawn(), NoWorker);
}

TEST_CASE_METHOD(Workshop, "what cannot mean anything in or with a recording is a UsageError") {
    start();
    const Buffer<Word> x = manager->allocate<Word>(4);
    Words other(4);
    const auto inside = [&](const std::function<void()>& action) {
        return message_of<UsageError>([&] { static_cast<void>(manager->record(action)); });
    };
    CHECK_HOLDS(inside([&] { manager->wait_all(); }), "wait_all() was called inside record()");
    CHECK_HOLDS(inside([&] { static_cast<void>(x.read()); }), "read() was called inside record()");
    CHECK_HOLDS(inside([&] { task(Increment, ANY, inout(x)).spawn().wait(); }), "runs only as copies");
    CHECK_HOLDS(inside([&] { TaskGroup(*manager).create_task([] {}).spawn(); }), "its TaskGroup ended inside");
    CHECK_HOLDS(inside([&] { manager->create_task(99).spawn(); }), "not registered");

    CHECK_HOLDS(inside([&] {
                    HTask cancelled = manager->create_sync_task();
                    cancelled.cancel();
                    cancelled.spawn();
                }),
                "has been cancelled");

    HTask recorded;
    const Recording recording = manager->record([&] {
        task(Increment, GPU_ANY, inout(other)).spawn();
        recorded = task(Increment, GPU_ANY, inout(x)).spawn();
    });
    CHECK_HOLDS(inside([&] { manager->create_sync_task().wait_for(recorded).spawn(); }), "belongs to a recording");
    CHECK_THROWS_AS(manager->create_sync_task().wait_for(recorded).spawn(), UsageError);
    CHECK_THROWS_AS(recorded.spawn(), UsageError);
    CHECK_THROWS_AS(recorded.cancel(), UsageError);
    {
        const View<const Word> view = x.read();
        CHECK_HOLDS(message_of<UsageError>([&] { recording.spawn(); }), "conflicts with a live view");
    }
    manager.reset();
    CHECK(other == Words(4, 1));
    CHECK_HOLDS(message_of<UsageError>([&] { recording.spawn(); }), "after the TaskManager ended");
}

} // namespace recording_test

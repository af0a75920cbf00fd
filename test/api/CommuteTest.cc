#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include <atomic>
#include <functional>
#include <thread>

namespace commute_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t cell = 32;

/// Additions commute, so every permitted order gives these bytes, and most others do not.
struct Sums : Workshop {
    static constexpr std::size_t cells = 12;

    void spawn_tasks(unsigned seed, const Buffer<Word>& words, Words* expected) {
        Dice dice(seed);
        HTask last;
        for (int i = 0; i < 200; ++i) {
            const std::size_t size = cell * (1 + dice.below(2));
            const std::size_t to = cell * dice.below(cells - 1);
            std::size_t from = to;
            while (from < to + size && to < from + size) from = cell * dice.below(cells - 1);
            const Where where = dice.one_in(4) ? CPU_ANY : GPU_ANY;
            const bool assigns = dice.one_in(30);
            const Buffer<Word> x = words.slice(from, size);
            const Buffer<Word> y = words.slice(to, size);
            HTask next = assigns ? task(Assign, where, in(x), overwrite(y)) : task(Add, where, in(x), commute(y));
            if (last && dice.one_in(30)) next.wait_for(last);
            last = next.spawn();
            for (std::size_t k = 0; expected != nullptr && k < size; ++k)
                (*expected)[to + k] = (assigns ? 0 : (*expected)[to + k]) + (*expected)[from + k];
        }
    }
};

} // namespace

TEST_CASE("commuting tasks keep their order with all other uses of their bytes, spawned and replayed") {
    for (unsigned seed = 0; seed < 100; ++seed) {
        CAPTURE(seed);
        Sums sums;
        sums.vary_devices(seed);
        TaskManager& manager = sums.start();
        Words expected = counting(Sums::cells * cell, seed);
        const Buffer<Word> words = manager.adopt(Words(expected));
        sums.spawn_tasks(seed, words, &expected);
        manager.record([&] { sums.spawn_tasks(seed, words, &expected); }).spawn();
        REQUIRE(bool(contents(words) == expected));
    }
}

TEST_CASE_METHOD(Workshop, "a row of tasks on neighbouring cells takes two levels, where inout takes one a task") {
    start();
    script.kernels.push_back({"both", "pp", [](const ScriptedCall& call) { ++*call.words(0), ++*call.words(1); }});
    manager->gpu_register_source(10, "both", "both");
    constexpr std::size_t pairs = 500;
    const Buffer<Word> words = manager->allocate<Word>((pairs + 1) * cell);
    const auto launches_of = [&](auto mode) {
        const Recording row = manager->record([&] {
            for (std::size_t i = 0; i < pairs; ++i) {
                manager->create_task(10, mode(words.slice(i * cell, cell)), mode(words.slice((i + 1) * cell, cell)))
                    .NDrange({1})
                    .spawn();
            }
        });
        const std::uint64_t before = manager->stats().launches;
        row.spawn().wait();
        return manager->stats().launches - before;
    };
    CHECK(launches_of([](const Buffer<Word>& part) { return inout(part); }) == pairs);
    CHECK(launches_of([](const Buffer<Word>& part) { return commute(part); }) == 2);
    CHECK(contents(words)[cell] == 4);
}

TEST_CASE("commuting tasks on the same bytes run one at a time") {
    TaskManager manager(plain_config(4));
    std::array<int, 3> sums{};
    std::array<std::atomic<int>, 3> inside{};
    std::atomic<bool> has_overlapped = false;
    for (int i = 0; i < 3000; ++i) {
        const auto add = [&, a = i % 3, b = (i + 1) % 3](int& x, int& y) {
            if (++inside[a] + ++inside[b] != 2) has_overlapped = true;
            ++x, ++y;
            --inside[a], --inside[b];
        };
        manager.create_task(add, commute(sums[i % 3]), commute(&sums[(i + 1) % 3], 1)).spawn();
    }
    manager.wait_all();
    CHECK(sums == std::array{2000, 2000, 2000});
    CHECK_FALSE(has_overlapped);
}

TEST_CASE_METHOD(Workshop, "a commuting task runs though nobody waits for it and all CPU workers are busy") {
    start(Bench::scripted, plain_config(1));
    Gate busy;
    Gate release;
    manager->create_task([&] { busy.open(), release.pass(); }).spawn();
    busy.pass();
    Words x(4);
    const HTask lone = task(Increment, gpu(0), commute(x)).spawn();
    CHECK(detail::spin_until(std::chrono::seconds(20), [&] { return lone.done(); }));
    release.open();
    manager->wait_all();
    CHECK(x == Words(4, 1));
}

} // namespace commute_test

// Tiles of lent memory in recordings.

#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Rehearsals.h"
#include "Workshop.h"

#include <sys/mman.h>
#include <unistd.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>

namespace replay_tiles_test {

using namespace ceria;
using namespace ceria::test;

namespace {

/// Random tasks on tiles and runs of two lent matrices, which it runs in rounds, with a failure before some.
struct TileRehearsal : Workshop {
    static constexpr std::size_t side = 24;

    using Outcome = std::tuple<std::array<Words, 2>, std::vector<std::string>, std::uint64_t>;

    Outcome play(Bench bench, unsigned seed, bool replays) {
        Dice dice(seed);
        vary_devices(seed);
        start(bench);
        const std::function<void()> body = [&] { spawn_tasks(seed); };
        const Recording recording = replays ? manager->record(body) : Recording();
        std::vector<std::string> failures;
        for (int round = 0; round < 4; ++round) {
            const auto part = tile(matrices.at(dice.below(2)), side, dice.below(side - 2), dice.below(side - 2), 2, 2);
            if (dice.one_in(3)) {
                manager->create_task([](Tile<Word>) { throw std::domain_error("planned"); }, inout(part)).spawn();
            } else {
                task(Number, CPU_ANY, overwrite(part)).spawn();
            }
            replays ? static_cast<void>(recording.spawn()) : body();
            if (round != 3 && dice.one_in(2)) continue;
            try {
                manager->wait_all();
            } catch (const std::domain_error&) {
                for (const TaskFailure& failure : manager->failures()) failures.push_back(failure.message);
            }
        }
        return {matrices, failures, manager->stats().tasks};
    }

    void spawn_tasks(unsigned seed) {
        Dice dice(~seed);
        for (std::size_t i = 0, count = 2 + dice.below(20); i < count; ++i) {
            const std::size_t rows = 1 + dice.below(8);
            const std::size_t cols = 1 + dice.below(12);
            const auto some_of = [&](Words& matrix) {
                // The second has the same elements in rows of another length.
                const std::size_t ld = dice.one_in(8) ? side / 2 : side;
                return tile(matrix, ld, dice.below(side - rows + 1), dice.below(ld - cols + 1), rows, cols);
            };
            const std::size_t from = dice.below(2);
            const auto x = some_of(matrices.at(from));
            const auto y = some_of(matrices.at(1 - from));
            const auto run = std::span(matrices.at(from)).subspan(dice.below(side * side - 100), rows * cols);
            const auto spawn = [&](Command command, const auto&... arguments) {
                task(command, gpu(0), arguments...).set_name(std::to_string(i)).spawn();
            };
            switch (dice.below(6)) {
            case 0: spawn(Increment, inout(y)); break;
            case 1: spawn(Assign, in(x), overwrite(y)); break;
            case 2: spawn(Add, in(x), inout(y)); break;
            case 3: spawn(Assign, in(y), overwrite(run)); break;
            case 4: spawn(Add, in(y), reduce(run, std::plus{}, 0)); break;
            default: spawn(Number, overwrite(y));
            }
        }
    }

    std::array<Words, 2> matrices{counting(side * side), counting(side* side, 1000)};
};

/// How many tasks a replay is to Core, and runs it.
std::size_t tasks_in_replay(TaskManager& manager, const Recording& recording, std::span<Word> gated) {
    Gate gate;
    manager.create_task([&](std::span<Word>) { gate.pass(); }, inout(gated)).spawn();
    recording.spawn();
    const std::size_t tasks = manager.stats().unfinished - 1;
    gate.open();
    manager.wait_all();
    return tasks;
}

} // namespace

TEST_CASE("replays on tiles of lent memory give the bytes, errors and counts that spawning again does") {
    rehearse_on_scripted_devices<TileRehearsal>(number_from("RECORDING_PROGRAMS", 100));
}

TEST_CASE("replays on tiles of lent memory equal spawning again on the machine's devices", "[device][portable]") {
    const Bench bench = GENERATE(Bench::real, Bench::real_in_place);
    rehearse_on<TileRehearsal>(bench, 3);
}

TEST_CASE_METHOD(Workshop, "a replay of lent tiles is one task, and moves only the bytes that its members need") {
    start();
    constexpr std::size_t side = 34;
    Words from = counting(side * side);
    Words to(side * side, 7);
    const Recording step = manager->record([&] {
        for (std::size_t at = 0; at < 16; ++at) {
            const auto part = [&](Words& matrix) { return tile(matrix, side, 1 + at / 4 * 8, 1 + at % 4 * 8, 8, 8); };
            task(Assign, GPU_ANY, in(part(from)), overwrite(part(to))).spawn();
        }
    });
    CHECK(tasks_in_replay(*manager, step, to) == 1);
    for (std::size_t i = 0; i < to.size(); ++i) {
        const bool is_inside = i / side % (side - 1) != 0 && i % side % (side - 1) != 0;
        REQUIRE(to[i] == (is_inside ? i : 7));
    }
    CHECK(uploaded() == sizeof(Word) * 32 * 32);
    CHECK(downloaded() == sizeof(Word) * 32 * 32);
    CHECK(manager->stats().launches == 3);
}

TEST_CASE_METHOD(Workshop, "a replay and a loop touch nothing between a lent tile's rows", "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t words = page / sizeof(Word);
    const auto unmap = [&](void* pages) { munmap(pages, 3 * page); };
    const std::unique_ptr<void, decltype(unmap)> pages(
        mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), unmap);
    const std::span all(static_cast<Word*>(pages.get()), 3 * words);
    REQUIRE(mprotect(&all[words], page, PROT_NONE) == 0);
    const auto half = [&](std::size_t col) { return tile(all, 2 * words, 0, col, 2, words / 2); };
    const Recording step = manager->record([&] {
        task(Increment, gpu(0), inout(half(0))).spawn();
        task(Add, gpu(0), in(half(0)), inout(half(words / 2))).spawn();
    });
    step.spawn();
    step.spawn_while(in(all[2 * words]), 3).wait();
    for (const std::size_t row : {std::size_t{0}, 2 * words})
        CHECK(std::tuple(all[row], all[row + words - 1]) == std::tuple(4, 1 + 2 + 3 + 4));
}

TEST_CASE_METHOD(Workshop, "lent tiles that are mostly gaps are spawned one by one, and the tasks after them bundled") {
    start();
    constexpr std::size_t ld = std::size_t{1} << 20U;
    Words wide(3 * ld);
    const std::span first_row = std::span(wide).first(4);
    const Recording step = manager->record([&] {
        task(Increment, GPU_ANY, inout(tile(wide, ld, 0, 0, 3, 4))).spawn();
        for (int i = 0; i < 5; ++i) task(Increment, GPU_ANY, inout(first_row)).spawn();
    });
    CHECK(tasks_in_replay(*manager, step, first_row) == 2);
    CHECK(std::tuple(wide[3], wide[4], wide[2 * ld]) == std::tuple(6, 0, 1));
}

TEST_CASE_METHOD(Workshop, "a Buffer may lie between the rows of a recorded lent tile") {
    start();
    Words matrix(12);
    const std::span middle = std::span(matrix).subspan(4, 4);
    {
        const Buffer<Word> between = manager->adopt(middle);
        const Recording step = manager->record([&] {
            task(Increment, GPU_ANY, inout(between)).spawn();
            task(Add, GPU_ANY, in(between), inout(tile(matrix, 8, 0, 0, 2, 2))).spawn();
        });
        for (int round = 0; round < 2; ++round) step.spawn();
        manager->wait_all();
    }
    CHECK(matrix == Words{3, 3, 0, 0, 2, 2, 2, 2, 3, 3, 0, 0});
}

} // namespace replay_tiles_test

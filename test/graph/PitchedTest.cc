#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

namespace pitched_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Mix = 10, MixAsWritten };

/// Each tile comes with the distance between its rows.
constexpr const char* mixing = R"(
    #define BODY(i) to[i / cols * to_ld + i % cols] = 3 * to[i / cols * to_ld + i % cols] + from[i / cols * ld + i % cols]
    #define MAKE(name) kernel void name(global const uint* from, global uint* to, uint cols, uint ld, uint to_ld)
    kernel void mix_in(global const uint* from, global uint* to, uint cols, uint ld, uint to_ld) { BODY(get_global_id(0)); }
    MAKE(as_written) { BODY(get_global_id(0)); })";

struct Place {
    std::size_t row, col;
};

/// Two square matrices, and what they must hold.
struct Matrices : Workshop {
    static constexpr std::size_t side = 24;

    void open(Bench bench, const Config& config) {
        start(bench, config);
        const auto mix = [](const ScriptedCall& call) {
            for (std::size_t i = 0, cols = call.value(2); i < call.items; ++i) {
                Word& to = call.words(1)[i / cols * call.value(4) + i % cols];
                to = 3 * to + call.words(0)[i / cols * call.value(3) + i % cols];
            }
        };
        for (const auto& [command, name] : {std::pair(Mix, "mix_in"), {MixAsWritten, "as_written"}}) {
            script.kernels.push_back({name, "ppvvv", mix});
            bench == Bench::scripted ? manager->gpu_register_source(command, "", name)
                                     : register_kernel(*manager, command, mixing, name);
            manager->register_task(command, [](Tile<const Word> from, Tile<Word> to, Word, Word, Word) {
                for (std::size_t r = 0; r < to.rows(); ++r) {
                    for (std::size_t c = 0; c < to.cols(); ++c) to(r, c) = 3 * to(r, c) + from(r, c);
                }
            });
        }
    }

    /// Mixes a random tile of one matrix into one of the other, each pitched or not.
    template <class Matrix>
    HTask random_task(Dice& dice, std::array<Matrix, 2>& matrices, OwnCommand command) {
        const std::size_t from = dice.below(2);
        const std::size_t rows = dice.pick({1, 4, 8});
        const std::size_t cols = dice.pick({4, 8});
        const Place a{dice.below(side - 8), dice.below(side - 8)};
        const Place b{dice.below(side - 8), dice.below(side - 8)};
        for (std::size_t i = 0; i < rows * cols; ++i) {
            Word& to = expected[1 - from][(b.row + i / cols) * side + b.col + i % cols];
            to = 3 * to + expected[from][(a.row + i / cols) * side + a.col + i % cols];
        }
        const auto input = tile(matrices[from], side, a.row, a.col, rows, cols);
        const auto output = tile(matrices[1 - from], side, b.row, b.col, rows, cols);
        const bool packs_input = dice.one_in(4);
        const bool packs_output = dice.one_in(4);
        return manager
            ->create_task(command, in(packs_input ? input : pitched(input)),
                          inout(packs_output ? output : pitched(output)), cols, packs_input ? cols : side,
                          packs_output ? cols : side)
            .NDrange({rows * cols}, {4});
    }

    template <class Matrix>
    void run(unsigned seed, std::array<Matrix, 2>& matrices) {
        Dice dice(seed);
        for (int step = 0; step < 60; ++step) {
            HTask task = random_task(dice, matrices, dice.one_in(4) ? MixAsWritten : Mix);
            task.set_cpu(dice.one_in(6) ? CPU_ANY : gpu(static_cast<int>(dice.below(script.devices))));
            if (dice.one_in(15)) task.set_timeout(std::chrono::minutes(5));
            task.spawn();
        }
        manager->wait_all();
    }

    void check_both_homes(unsigned seed) {
        std::array<Words, 2> lent = expected;
        run(seed, lent);
        CHECK(lent == expected);
        std::array buffers{manager->adopt(Words(expected[0])), manager->adopt(Words(expected[1]))};
        run(seed + 1, buffers);
        CHECK(std::array{contents(buffers[0]), contents(buffers[1])} == expected);
    }

    std::array<Words, 2> expected{counting(side * side), counting(side* side, 1000)};
};

} // namespace

TEST_CASE_METHOD(Matrices, "pitched and packed tiles give the serial answer on scripted devices") {
    const unsigned seed = GENERATE(range(0U, 30U));
    CAPTURE(seed);
    vary_devices(seed);
    Config config = plain_config();
    config.check = seed % 7 == 3;
    config.device_memory = seed % 3 == 0 && !config.check ? 4096 : 0;
    open(Bench::scripted, config);
    check_both_homes(2 * seed);
}

TEST_CASE_METHOD(Matrices, "pitched and packed tiles give the serial answer on a real device", "[device][portable]") {
    Config config = plain_config();
    config.check = GENERATE(false, true);
    open(GENERATE(Bench::real, Bench::real_in_place), config);
    check_both_homes(1);
}

TEST_CASE_METHOD(Matrices, "a Buffer's pitched tiles need no copies on the device, and share launches") {
    script.devices_in_place = GENERATE(0, 1);
    open(Bench::scripted, plain_config());
    const Buffer<Word> from = manager->adopt(Words(expected[0]));
    const Buffer<Word> to = manager->adopt(Words(side * side));
    Gate gate;
    manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(from)).spawn();
    for (std::size_t i = 0; i < 25; ++i) {
        const auto part = [&](const Buffer<Word>& matrix, std::size_t shift) {
            return pitched(tile(matrix, side, i / 5 * 4 + shift, i % 5 * 4 + shift, 4, 4));
        };
        manager->create_task(Mix, in(part(from, 1)), inout(part(to, 0)), 4, side, side)
            .NDrange({16})
            .set_cpu(GPU_ANY)
            .spawn();
    }
    manager->warm_up();
    gate.open();
    manager->wait_all();
    CHECK(manager->stats().bytes_copied == 0);
    CHECK(manager->stats().launches == 1);
    CHECK(contents(to)[19 * side + 19] == 20 * side + 20);
}

TEST_CASE_METHOD(Matrices, "the pitched tiles of a large Buffer share its home, or with no room their bands of rows") {
    constexpr std::size_t ld = 512;
    Config config = plain_config();
    config.device_memory = GENERATE(8U << 20U, 1U << 20U);
    open(Bench::scripted, config);
    const Buffer<Word> from = manager->adopt(counting(ld * ld));
    const Buffer<Word> to = manager->adopt(Words(ld * ld));
    for (std::size_t i = 0; i < ld * ld; i += 256) {
        const auto part = [&](const Buffer<Word>& matrix) {
            return pitched(tile(matrix, ld, i / (4 * ld) * 4, i % (4 * ld) / 4, 4, 64));
        };
        manager->create_task(Mix, in(part(from)), inout(part(to)), 64, ld, ld).NDrange({256}).set_cpu(GPU_ANY).spawn();
    }
    manager->wait_all();
    CHECK(manager->stats().evictions <= (config.device_memory > (2U << 20U) ? 0 : 2 * ld / 4));
    CHECK(contents(to) == counting(ld * ld));
}

TEST_CASE("a pitched and a packed tile of one corner and as many bytes each get their own layout", "[device]") {
    TaskManager manager;
    manager.gpu_register_source(
        0, "kernel void k(global uint* a, global uint* b, global uint* o) { *o = a[8] + b[8]; }", "k");
    const Words x = counting(32);
    Word sum = 0;
    manager.create_task(0, in(pitched(tile(x, 8, 0, 0, 2, 4))), in(tile(x, 8, 0, 0, 3, 4)), overwrite(sum))
        .no_NDrange()
        .set_timeout(std::chrono::minutes(5))
        .spawn()
        .wait();
    CHECK(sum == 8 + 16);
}

TEST_CASE_METHOD(Workshop, "a Buffer is put together from more columns than the log of moves can tell apart") {
    constexpr std::size_t columns = 1500;
    start();
    const Buffer<Word> matrix = manager->allocate<Word>(2 * columns);
    for (std::size_t col = 0; col < columns; ++col)
        task(Number, GPU_ANY, overwrite(tile(matrix, columns, 0, col, 2, 1))).spawn();
    manager->wait_all();
    std::array<Words, 2> seen{Words(2 * columns), Words(2 * columns)};
    for (Words& words : seen) task(Assign, GPU_ANY, in(matrix), overwrite(words)).spawn();
    manager->wait_all();
    Words expected(columns);
    expected.resize(2 * columns, 1);
    CHECK(seen == std::array{expected, expected});
}

TEST_CASE_METHOD(Matrices, "CERIA_CHECK finds a kernel that writes between a pitched tile's rows") {
    Config config = plain_config();
    config.check = true;
    open(Bench::scripted, config);
    Words x(side * side);
    const auto output = pitched(tile(x, side, 0, 0, 2, 4));
    const HTask task =
        manager->create_task(Mix, in(expected[1]), inout(output), 4, 4, 4).NDrange({8}).set_cpu(GPU_ANY).spawn();
    CHECK_HOLDS(message_of<ArgumentError>([&] { task.wait(); }), "it wrote past the end of row 0");
    CHECK(x[4] == 0);
}

TEST_CASE_METHOD(Matrices, "a pitched reduction is refused") {
    open(Bench::scripted, plain_config());
    const auto part = tile(expected[0], side, 0, 0, 2, 4);
    CHECK_HOLDS(message_of<ArgumentError>([&] { task(Increment, ANY, reduce(pitched(part), std::plus{}, 0)).spawn(); }),
                "cannot be pitched");
}

TEST_CASE_METHOD(Workshop,
                 "a wavefront of packed tiles takes three launches for each diagonal, though it is spawned by rows") {
    constexpr std::size_t tiles = 10;
    constexpr std::size_t ld = 2 * tiles + 1;
    start();
    script.kernels.push_back({"cell", "ppp", [](const ScriptedCall& call) {
                                  std::fill_n(call.words(2), 4, std::max(call.words(0)[2], call.words(1)[1]) + 1);
                              }});
    manager->gpu_register_source(Mix, "", "cell");
    manager->warm_up();
    const Buffer<Word> scores = manager->allocate<Word>(ld * ld);
    Gate gate;
    manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(scores)).spawn();
    for (std::size_t row = 0; row + 1 < ld; row += 2) {
        for (std::size_t col = 0; col + 1 < ld; col += 2) {
            manager
                ->create_task(Mix, in(tile(scores, ld, row, col, 1, 3)), in(tile(scores, ld, row + 1, col, 2, 1)),
                              overwrite(tile(scores, ld, row + 1, col + 1, 2, 2)))
                .no_NDrange()
                .spawn();
        }
    }
    static_cast<void>(manager->stats());
    gate.open();
    manager->wait_all();
    CHECK(manager->stats().launches == 3 * (2 * tiles - 1));
    CHECK(manager->stats().bytes_copied == 0);
    CHECK(contents(scores).back() == 2 * tiles - 1);
}

} // namespace pitched_test

#include "Catch.h"
#include "Workshop.h"

#include <ceria/opencl.h>

namespace overlap_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Smooth = 10, Mark };

} // namespace

TEST_CASE("a task reads a tile with its halo and overwrites the interior", "[device][portable]") {
    Workshop shop;
    Config config = plain_config();
    config.check = GENERATE(false, true);
    TaskManager& manager = shop.start(GENERATE(Bench::real, Bench::real_in_place), config);
    register_kernel(manager, Smooth, R"(kernel void smooth(global uint* inside, global const uint* halo) {
        const size_t i = get_global_id(0), at = (i / 64 + 1) * 66 + i % 64 + 1;
        inside[i] = halo[at - 1] + halo[at + 1] + halo[at - 66] + halo[at + 66];
    })",
                    "smooth");
    manager.register_task(Smooth, [](const Block& block, Tile<Word> inside, Tile<const Word> halo) {
        for (std::size_t i = block.begin(); i < block.end(); ++i) {
            const std::size_t r = i / 64 + 1;
            const std::size_t c = i % 64 + 1;
            inside(r - 1, c - 1) = halo(r, c - 1) + halo(r, c + 1) + halo(r - 1, c) + halo(r + 1, c);
        }
    });
    constexpr std::size_t ld = 70;
    Words expected = counting(ld * ld);
    const Buffer<Word> u = manager.adopt(Words(expected));
    for (const Where where : {GPU_ANY, CPU_ANY, GPU_ANY, GPU_ANY}) {
        manager.create_task(Smooth, overwrite(tile(u, ld, 2, 2, 64, 64)), in(tile(u, ld, 1, 1, 66, 66)))
            .NDrange({64 * 64})
            .set_cpu(where)
            .spawn();
        const Words old = expected;
        for (std::size_t i = 0; i < 64 * 64; ++i) {
            const std::size_t at = (i / 64 + 2) * ld + i % 64 + 2;
            expected[at] = old[at - 1] + old[at + 1] + old[at - ld] + old[at + ld];
        }
    }
    CHECK(bool(contents(u) == expected));
}

TEST_CASE_METHOD(Workshop, "contiguous ranges alias, also two outputs and in a replay", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    register_kernel(*manager, Mark, R"(kernel void mark(global uint* a, global uint* b, global const uint* all) {
        a[0] = all[0] + all[1];
        a[1] = 5;
        b[0] += all[1];
        b[1] = all[2] + all[3];
    })",
                    "mark");
    Words x{1, 2, 3, 4, 9};
    const std::span all(x);
    const auto spawn = [&] {
        manager->create_task(Mark, overwrite(all.subspan(1, 2)), inout(all.subspan(2, 2)), in(all.first(4)))
            .no_NDrange()
            .spawn();
    };
    spawn();
    manager->wait_all();
    CHECK(x == Words{1, 3, 8, 12, 9});
    manager
        ->record([&] {
            spawn();
            spawn();
        })
        .spawn()
        .wait();
    CHECK(x == Words{1, 5, 10, 31, 9});
}

TEST_CASE("a CPU function gets contiguous ranges that overlap where they are") {
    TaskManager manager(plain_config());
    Words x(4);
    std::array<const Word*, 3> seen{};
    const auto note = [&](std::span<const Word> a, std::span<const Word> b, std::span<Word> c) {
        seen = {a.data(), b.data(), c.data()};
    };
    manager.create_task(note, in(x), in(x.data() + 1, 2), inout(x)).spawn().wait();
    CHECK(seen == std::array<const Word*, 3>{x.data(), x.data() + 1, x.data()});
}

TEST_CASE_METHOD(Workshop, "a value that lies in an output is the old one on every worker", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    register_kernel(*manager, 10, "kernel void scale(uint by, global uint* x) { x[get_global_id(0)] *= by; }", "scale");
    manager->register_task(10, [](Block block, const Word& by, std::span<Word> x) {
        for (std::size_t i = block.begin(); i < block.end(); ++i) x[i] *= by;
    });
    Words x(512, 2);
    manager->create_task(10, in(x[0]), inout(x))
        .NDrange({x.size()})
        .set_cpu(GENERATE(GPU_ANY, CPU_ANY, ANY))
        .spawn()
        .wait();
    CHECK(x == Words(512, 4));
}

TEST_CASE_METHOD(Workshop, "an object that is an output too is its old value, however the kernel takes it",
                 "[device][portable]") {
    struct Pair {
        Word first, second;
    };
    const char* const source = R"(
        typedef struct { uint first, second; } Pair;
        kernel void by_value(Pair a, global Pair* x) { x->first += a.first; x->first += a.first; }
        kernel void by_pointer(global const Pair* a, global Pair* x) { x->first += a->first; x->first += a->first; })";
    start(GENERATE(Bench::real, Bench::real_in_place));
    register_kernel(*manager, 10, source, GENERATE("by_value", "by_pointer"));
    manager->register_task(10, [](const Pair& a, std::span<Pair> x) {
        for (int i = 0; i < 2; ++i) x[0].first += a.first;
    });
    register_kernel(*manager, 11, source, "by_value");
    for (const std::size_t pairs : {1, 3}) {
        const auto result_of = [&](int command, Where where, bool has_timeout) {
            std::vector<Pair> x(pairs, {2, 0});
            HTask task = manager->create_task(command, in(x[0]), inout(x)).no_NDrange().set_cpu(where);
            if (has_timeout) task.set_timeout(std::chrono::minutes(5));
            task.spawn().wait();
            return x[0].first;
        };
        for (const Where where : {CPU_ANY, GPU_ANY, ANY}) CHECK(result_of(10, where, false) == 6);
        for (const int command : {10, 11}) CHECK(result_of(command, GPU_ANY, true) == 6);
    }
}

TEST_CASE("a plain tile is copied, and a contiguous input on the same bytes is not, in either order") {
    TaskManager manager(plain_config());
    Words x = counting(17);
    const std::span all(x);
    const auto shift = [&](std::span<const Word> alias, Tile<const Word> copy, std::span<Word> to) {
        for (std::size_t i = 0; i < to.size(); ++i) to[i] = copy(i / 8, i % 8);
        x[0] = alias[15];
    };
    const auto swapped = [&](Tile<const Word> copy, std::span<const Word> alias, std::span<Word> to) {
        shift(alias, copy, to);
    };
    const auto rows = tile(x, 8, 0, 0, 2, 8);
    (GENERATE(false, true) ? manager.create_task(shift, in(all.first(16)), in(rows), overwrite(all.last(16)))
                           : manager.create_task(swapped, in(rows), in(all.first(16)), overwrite(all.last(16))))
        .spawn()
        .wait();
    CHECK(Words(x.begin() + 1, x.end()) == counting(16));
    CHECK(x[0] == 14);
}

TEST_CASE_METHOD(Workshop, "a copy whose ends overlap moves the old values", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    const std::size_t from = GENERATE(0, 3);
    const Buffer<Word> x = manager->adopt(counting(5003));
    manager->create_copy(x.slice(from, 5000), x.slice(3 - from, 5000)).set_cpu(GENERATE(CPU_ANY, GPU_ANY)).spawn();
    CHECK(bool(contents(x.slice(3 - from, 5000)) == counting(5000, static_cast<Word>(from))));
}

TEST_CASE_METHOD(Workshop, "overlaps that have no one meaning are refused, and change nothing") {
    start();
    Words x = counting(16);
    const auto square = [&](std::size_t corner) { return tile(x, 4, corner, corner, 2, 2); };
    const auto message = [&](const auto&... arguments) {
        return message_of<ArgumentError>([&] { manager->create_task([](SchedTask&) {}, arguments...).spawn(); });
    };
    CHECK_HOLDS(message(inout(square(0)), overwrite(pitched(square(1)))),
                "arguments 1 and 2 overlap, and both are written");
    CHECK_HOLDS(message(in(x), reduce(square(1), std::plus{}, 0)), "and one is a reduction");
    std::vector<std::string> texts(4);
    CHECK_HOLDS(message(in(tile(texts, 2, 0, 0, 2, 1)), inout(texts.data(), 1)), "cannot be copied as bytes");
    CHECK(x == counting(16));
}

TEST_CASE("ranges alias only where the kernel can take them as offsets", "[device]") {
    Config config;
    config.zero_copy = GENERATE(false, true);
    TaskManager manager(config);
    manager.gpu_register_source(Smooth, "kernel void k(global const uint* x, global uint4* y) { *y = *x; }", "k");
    manager.gpu_register_native(Mark, [](const OpenClQueue&, OpenClRange<const Word>, OpenClRange<Word>) {});
    const Buffer<Word> x = manager.adopt(counting(8));
    const auto message = [&](OwnCommand command, const auto& output) {
        const HTask task = manager.create_task(command, in(x), inout(output)).no_NDrange().spawn();
        std::string text = message_of<ArgumentError>([&] { task.wait(); });
        CHECK(bool(std::ranges::equal(x.write(), counting(8))));
        return text;
    };
    CHECK_HOLDS(message(Smooth, x.slice(1, 4)), "lacks the kernel's alignment of 16");
    CHECK_HOLDS(message(Mark, x.slice(4, 4)), "a native function gets separate ranges");
    CHECK_HOLDS(message(Mark, box(x, {2, 2, 2}, {0, 0, 0}, {2, 2, 2})), "name the box's planes as tiles");
}

} // namespace overlap_test

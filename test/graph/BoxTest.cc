#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include "graph/Region.h"

#include <set>

namespace box_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Blend = 10, Stamp };

/// One work item goes through the elements in order, so that ranges which alias have one answer. Each range comes with
/// the distances between its rows and its planes.
constexpr const char* blending = R"(
    #define AT(p, ld, plane) p[i / (w * h) * plane + i / w % h * ld + i % w]
    kernel void blend(global uint* to, global const uint* from, uint n, uint w, uint h, uint a, uint b, uint c, uint d) {
        for (uint i = 0; i < n; ++i) AT(to, a, b) = 3 * AT(to, a, b) + AT(from, c, d);
    }
    kernel void stamp(global uint* to, global const uint* from, uint n, uint w, uint h, uint a, uint b, uint c, uint d) {
        for (uint i = 0; i < n; ++i) AT(to, a, b) = 7 + AT(from, c, d);
    })";

constexpr std::size_t nx = 6;
constexpr std::size_t ny = 5;
constexpr std::size_t nz = 4;
using Triple = std::array<std::size_t, 3>;

Extent extent_of(const Triple& numbers) {
    return {numbers[0], numbers[1], numbers[2]};
}

struct End {
    std::size_t array;
    Triple corner;
    bool is_pitched;
};

struct Step {
    OwnCommand command;
    Triple size;
    End to;
    End from;
    Where where;
    bool has_timeout;

    [[nodiscard]] std::size_t count() const { return size[0] * size[1] * size[2]; }
    [[nodiscard]] std::size_t at(const End& end, std::size_t i) const {
        const auto [x, y, z] = end.corner;
        return ((z + i / (size[0] * size[1])) * ny + y + i / size[0] % size[1]) * nx + x + i % size[0];
    }
    [[nodiscard]] bool may_alias() const { return to.array == from.array && to.is_pitched && from.is_pitched; }

    void apply(std::array<Words, 2>& arrays) const {
        const Words before = arrays[from.array];
        const Words& source = may_alias() ? arrays[from.array] : before;
        for (std::size_t i = 0; i < count(); ++i) {
            Word& word = arrays[to.array][at(to, i)];
            word = (command == Blend ? 3 * word : 7) + source[at(from, i)];
        }
    }
};

/// Two arrays, and what they must hold.
struct Boxes : Workshop {
    void open(Bench bench, const Config& config) {
        start(bench, config);
        for (const auto& [command, name] : {std::pair(Blend, "blend"), {Stamp, "stamp"}}) {
            const bool blends = command == Blend;
            const auto scripted = [blends](const ScriptedCall& call) {
                const std::size_t w = call.value(3);
                const std::size_t h = call.value(4);
                for (std::size_t i = 0; i < call.value(2); ++i) {
                    const auto at = [&](std::size_t range, std::size_t ld) -> Word& {
                        return call.words(range)[i / (w * h) * call.value(ld + 1) + i / w % h * call.value(ld) + i % w];
                    };
                    at(0, 5) = (blends ? 3 * at(0, 5) : 7) + at(1, 7);
                }
            };
            script.kernels.push_back({name, "ppvvvvvvv", scripted});
            bench == Bench::scripted ? manager->gpu_register_source(command, "", name)
                                     : register_kernel(*manager, command, blending, name);
            manager->register_task(
                command, [blends](Box<Word> to, Box<const Word> from, Word n, Word w, Word h, Word, Word, Word, Word) {
                    for (std::size_t i = 0; i < n; ++i) {
                        Word& word = to(i % w, i / w % h, i / w / h);
                        word = (blends ? 3 * word : 7) + from(i % w, i / w % h, i / w / h);
                    }
                });
        }
    }

    Step random_step(Dice& dice, bool is_recorded) const {
        Step step{dice.one_in(2) ? Blend : Stamp,
                  {1 + dice.below(nx), 1 + dice.below(ny), 1 + dice.below(nz)},
                  {},
                  {},
                  gpu(0),
                  false};
        for (End* end : {&step.to, &step.from}) {
            *end = {dice.below(2),
                    {dice.below(nx + 1 - step.size[0]), dice.below(ny + 1 - step.size[1]),
                     dice.below(nz + 1 - step.size[2])},
                    dice.one_in(2)};
        }
        if (is_recorded) return step;
        step.where = dice.one_in(5) ? CPU_ANY : gpu(static_cast<int>(dice.below(script.devices)));
        step.has_timeout = !step.may_alias() && dice.one_in(12);
        return step;
    }

    template <class Array>
    void spawn(const Step& step, std::array<Array, 2>& arrays) {
        const auto box_of = [&](const End& end) {
            const auto plain = box(arrays[end.array], {nx, ny, nz}, extent_of(end.corner), extent_of(step.size));
            return end.is_pitched ? pitched(plain) : plain;
        };
        const auto [w, h, d] = step.size;
        Arguments arguments;
        step.command == Blend ? arguments.add(inout(box_of(step.to))) : arguments.add(overwrite(box_of(step.to)));
        arguments.add(in(box_of(step.from))).add(step.count()).add(w).add(h);
        for (const End* end : {&step.to, &step.from})
            arguments.add(end->is_pitched ? nx : w).add(end->is_pitched ? nx * ny : w * h);
        HTask task = manager->create_task(step.command, arguments).no_NDrange().set_cpu(step.where);
        if (step.has_timeout) task.set_timeout(std::chrono::minutes(5));
        task.spawn();
    }

    template <class Array>
    void run(Dice& dice, std::array<Array, 2>& arrays) {
        std::vector<Step> recorded(1 + dice.below(20));
        for (Step& step : recorded) step = random_step(dice, true);
        const Recording recording = manager->record([&] {
            for (const Step& step : recorded) spawn(step, arrays);
        });
        for (int i = 0; i < 60; ++i) {
            if (dice.one_in(10)) {
                recording.spawn();
                for (const Step& step : recorded) step.apply(expected);
                continue;
            }
            const Step step = random_step(dice, false);
            spawn(step, arrays);
            step.apply(expected);
        }
        manager->wait_all();
    }

    void check_both_homes(unsigned seed) {
        Dice dice(seed);
        std::array<Words, 2> lent = expected;
        run(dice, lent);
        CHECK(bool(lent == expected));
        std::array buffers{manager->adopt(Words(expected[0])), manager->adopt(Words(expected[1]))};
        run(dice, buffers);
        CHECK(bool(std::array{contents(buffers[0]), contents(buffers[1])} == expected));
    }

    std::array<Words, 2> expected{counting(nx * ny * nz), counting(nx* ny* nz, 1000)};
};

detail::Region random_region(Dice& dice, std::set<std::uintptr_t>& bytes) {
    const std::size_t width = 1 + dice.below(3);
    const std::size_t rows = 1 + dice.below(3);
    const std::size_t pitch = width + dice.below(3);
    const std::size_t planes = 1 + dice.below(3);
    const std::size_t plane_pitch = (rows + dice.below(2)) * pitch + dice.below(2);
    const std::uintptr_t begin = 1 + dice.below(20);
    for (std::size_t i = 0; i < width * rows * planes; ++i)
        bytes.insert(begin + i / (width * rows) * plane_pitch + i / width % rows * pitch + i % width);
    return detail::Region::of_planes(detail::Region::of_rows(begin, width, rows, pitch), planes, plane_pitch);
}

} // namespace

TEST_CASE("a region with planes answers as the set of its bytes would") {
    Dice dice(1);
    for (int i = 0; i < 3000; ++i) {
        std::set<std::uintptr_t> of_a;
        std::set<std::uintptr_t> of_b;
        const detail::Region a = random_region(dice, of_a);
        const detail::Region b = random_region(dice, of_b);
        const std::uintptr_t address = dice.below(60);
        std::uintptr_t edge = address + 1;
        while (edge <= a.end() && of_a.contains(edge) == of_a.contains(address)) ++edge;
        const bool is_right = a.bytes() == of_a.size() && a.end() == *of_a.rbegin() + 1 &&
                              a.contains(address) == of_a.contains(address) &&
                              a.edge_after(address) == (edge > a.end() ? detail::Region::none : edge) &&
                              a.contains(b) == std::ranges::includes(of_a, of_b) &&
                              a.meets(b) == std::ranges::any_of(of_b, [&](auto byte) { return of_a.contains(byte); });
        if (!is_right) FAIL("case " << i);
    }
    SUCCEED();
}

TEST_CASE_METHOD(Boxes, "boxes that overlap in any way give the serial answer on scripted devices") {
    const unsigned seed = GENERATE(range(0U, 80U));
    CAPTURE(seed);
    vary_devices(seed);
    script.limits.merges = seed % 4 == 2;
    script.limits.compute_units = seed % 4 == 2 ? 4 : 0;
    Config config = plain_config();
    config.check = seed % 7 == 3;
    config.fuse = seed % 11 != 5;
    config.device_memory = seed % 3 == 0 && !config.check ? 4096 : 0;
    open(Bench::scripted, config);
    check_both_homes(seed);
}

TEST_CASE_METHOD(Boxes, "boxes that overlap in any way give the serial answer on a real device", "[device][portable]") {
    Config config = plain_config();
    config.check = GENERATE(false, true);
    open(GENERATE(Bench::real, Bench::real_in_place), config);
    for (unsigned seed = 0; seed < 3; ++seed) check_both_homes(seed);
}

TEST_CASE_METHOD(Workshop, "the faces of a Buffer's boxes are packed on the device, many to a launch") {
    script.devices_in_place = GENERATE(0, 1);
    const bool is_recorded = GENERATE(false, true);
    start();
    constexpr std::size_t side = 6;
    std::vector<Buffer<Word>> boxes;
    for (Word i = 0; i < 30; ++i) boxes.push_back(manager->adopt(Words(side * side * side, i)));
    const auto step = [&] {
        for (const Buffer<Word>& one : boxes) task(Increment, GPU_ANY, inout(one)).spawn();
        for (std::size_t i = 0; i < boxes.size(); ++i) {
            const auto face = [&](std::size_t index, std::size_t x) {
                return box(boxes[index % boxes.size()], {side, side, side}, {x, 1, 1}, {1, side - 2, side - 2});
            };
            task(Assign, GPU_ANY, in(face(i + 1, 1)), overwrite(face(i, side - 1))).spawn();
        }
    };
    const Recording recording = manager->record(step);
    is_recorded ? static_cast<void>(recording.spawn()) : step();
    manager->wait_all();

    const Stats before = manager->stats();
    Gate gate;
    Arguments all;
    for (const Buffer<Word>& one : boxes) all.add(in(one));
    manager->create_task([&](SchedTask&) { gate.pass(); }, all).spawn();
    is_recorded ? static_cast<void>(recording.spawn()) : step();
    static_cast<void>(manager->stats());
    gate.open();
    manager->wait_all();
    CHECK(manager->stats().launches - before.launches == 4);
    CHECK(manager->stats().bytes_copied == 0);
    CHECK(contents(boxes[3])[(2 * side + 2) * side + side - 1] == 4 + 2);
}

TEST_CASE_METHOD(Workshop, "a box that leaves its array is refused with its place") {
    Words x(24);
    const auto message = [&](const Extent& shape, const Extent& corner, const Extent& size) {
        return message_of<UsageError>([&] { box(x, shape, corner, size); });
    };
    CHECK_HOLDS(message({2, 3, 4}, {0, 1, 0}, {2, 3, 1}), "box (BoxTest.cc:");
    CHECK_HOLDS(message({2, 3, 4}, {0, 1, 0}, {2, 3, 1}), "{2, 3, 1} at {0, 1, 0} leaves an array of {2, 3, 4}");
    CHECK_HOLDS(message({2, 3, 4}, {0, -1, 0}, {1, 1, 1}), "at {0, -1, 0} leaves");
    CHECK_HOLDS(message({2, 3, 4}, {0, 0, 0}, {1, 1, -1}), "a size of {1, 1, -1}");
    CHECK_HOLDS(message({5, 5, 1}, {0, 0, 0}, {1, 1, 1}), "24 elements, which is too few");
    CHECK_HOLDS(message({SIZE_MAX, 2, 0}, {0, 0, 0}, {1, 1, 0}), "too few");
    CHECK_HOLDS(message({2, 3}, {0, 0}, {1, 1}), "three numbers");
    start();
    manager
        ->create_task([](Box<Word> none) { CHECK(none.depth() == 0); }, inout(box(x, {2, 3, 4}, {2, 3, 4}, {0, 0, 0})))
        .spawn()
        .wait();
    CHECK_HOLDS(message_of<ArgumentError>([&] {
                    task(Increment, CPU_ANY, inout(box(x, {2, 3, 4}, {0, 0, 0}, {1, 1, 1}))).spawn();
                }),
                "argument 1 is a box of 1 unsigned int, but the CPU function takes `Tile<unsigned int>`");
}

TEST_CASE("a copy between like boxes of Buffers is one launch, whatever their elements and arrays",
          "[device][portable]") {
    using Element = std::array<std::uint16_t, 3>;
    Workshop shop;
    Config config = plain_config();
    config.check = GENERATE(false, true);
    TaskManager& manager = shop.start(GENERATE(Bench::real, Bench::real_in_place), config);
    std::vector<Element> cells(nx * ny * nz);
    for (std::uint16_t i = 0; Element & cell : cells) cell = {i++, i++, i++};
    const Buffer<Element> from = manager.adopt(std::vector(cells));
    const Buffer<Element> to = manager.allocate<Element>(3 * 4 * 5);
    const Where where = GENERATE(GPU_ANY, CPU_ANY);
    manager.create_copy(box(from, {nx, ny, nz}, {3, 1, 2}, {2, 3, 2}), box(to, {3, 4, 5}, {1, 0, 1}, {2, 3, 2}))
        .set_cpu(where)
        .spawn()
        .wait();
    CHECK(manager.stats().launches == (where == GPU_ANY ? 1 : 0));
    std::vector<Element> expected(to.size());
    for (std::size_t i = 0; i < 12; ++i) {
        const Triple at{i % 2, i / 2 % 3, i / 6};
        expected[((at[2] + 1) * 4 + at[1]) * 3 + at[0] + 1] = cells[((at[2] + 2) * ny + at[1] + 1) * nx + at[0] + 3];
    }
    CHECK(std::ranges::equal(to.read(), expected));
}

TEST_CASE_METHOD(Workshop, "a box can be reduced to and copied", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    const Buffer<Word> sums = manager->allocate<Word>(27);
    const auto corner = box(sums, {3, 3, 3}, {1, 1, 1}, {2, 2, 2});
    register_kernel(*manager, Blend, "kernel void k(global uint* y) { y[get_global_id(0)] += get_global_id(0); }", "k");
    for (int i = 0; i < 2; ++i) manager->create_task(Blend, reduce(corner, std::plus{}, 0)).NDrange({8}).spawn();
    Words packed(8);
    manager->create_copy(corner, packed).set_cpu(GENERATE(CPU_ANY, GPU_ANY)).spawn().wait();
    CHECK(packed == Words{0, 2, 4, 6, 8, 10, 12, 14});
    CHECK(contents(sums)[9 + 2 * 3 + 1] == 4);
}

} // namespace box_test

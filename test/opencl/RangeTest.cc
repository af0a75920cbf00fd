// ND-ranges of any size, rank and offset: what the work-item functions answer, and how few launches they take.

#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include <ceria/ceria.h>

#include <array>
#include <string>
#include <vector>

namespace range_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t tasks = 400;

/// Each work item adds its ids, its range's width and its rank to its own word. A spare one would hit a neighbour's.
constexpr const char* stamping = R"(
size_t along(uint d) { return ID(d) - get_global_offset(d); }
uint mark();
kernel void stamp(global uint* x) { x[(along(2) * get_global_size(1) + along(1)) * get_global_size(0) + along(0)] += mark(); }
uint mark() { return ID(0) + 1000 * ID(1) + 100000 * ID(2) + 7 * get_global_size(0) + 3 * get_work_dim(); }
kernel void caller(global uint* x) { *x = along(0); }
)";

/// A macro that stands for a helper's name leaves the source with no flat form.
const std::string aliased = "size_t id(uint d) { return get_global_id(d); }\n#define ID id\n";

struct Range {
    Extent global;
    Extent offset;
    std::size_t first = 0; ///< Of its words.

    [[nodiscard]] std::size_t items() const { return global.sizes[0] * global.sizes[1] * global.sizes[2]; }
    [[nodiscard]] std::size_t begin(std::size_t d) const { return d < offset.dimensions ? offset.sizes.at(d) : 0; }

    void stamp(const Block& block, std::span<Word> words) const {
        for (std::size_t z = block.begin(2); z < block.end(2); ++z) {
            for (std::size_t y = block.begin(1); y < block.end(1); ++y) {
                for (std::size_t x = block.begin(0); x < block.end(0); ++x) {
                    words[((z - begin(2)) * global.sizes[1] + y - begin(1)) * global.sizes[0] + x - begin(0)] +=
                        static_cast<Word>(x + 1000 * y + 100000 * z + 7 * global.sizes[0] +
                                          3 * std::size_t{global.dimensions});
                }
            }
        }
    }
    [[nodiscard]] Block whole() const {
        const auto end = [&](std::size_t d) { return begin(d) + global.sizes.at(d); };
        return {{begin(0), begin(1), begin(2)}, {end(0), end(1), end(2)}};
    }
};

std::vector<Range> random_ranges(std::size_t count) {
    Dice dice(5);
    std::vector<Range> ranges;
    for (std::size_t first = 0; ranges.size() < count; first += ranges.back().items()) {
        Range& range = ranges.emplace_back(Range{{}, {}, first});
        range.global.dimensions = static_cast<std::uint8_t>(1 + dice.below(3));
        if (!dice.one_in(3)) range.offset.dimensions = range.global.dimensions;
        for (std::size_t d = 0; d < range.global.dimensions; ++d) {
            range.global.sizes.at(d) = 1 + dice.below(range.global.dimensions == 1 ? 3000 : 12);
            range.offset.sizes.at(d) = dice.below(5);
        }
    }
    return ranges;
}

Words stamped(const std::vector<Range>& ranges, int times) {
    Words words(ranges.back().first + ranges.back().items());
    for (int i = 0; i < times; ++i) {
        for (const Range& range : ranges) range.stamp(range.whole(), std::span(words).subspan(range.first));
    }
    return words;
}

/// The launches that `spawn` takes if all its tasks become ready at once.
template <class Spawn>
std::uint64_t launches_of(TaskManager& manager, Buffer<Word>& words, Spawn spawn) {
    const std::uint64_t before = manager.stats().launches;
    Gate gate;
    manager.create_task([&](std::span<Word>) { gate.pass(); }, inout(words)).spawn();
    spawn();
    static_cast<void>(manager.stats()); // Core reads all that has been spawned.
    gate.open();
    manager.wait_all();
    return manager.stats().launches - before;
}

void spawn_all(TaskManager& manager, const std::vector<Range>& ranges, Buffer<Word>& words) {
    for (const Range& range : ranges) {
        manager.create_task(0, inout(words.slice(range.first, range.items())))
            .NDrange(range.global, {}, range.offset)
            .spawn();
    }
}

} // namespace

TEST_CASE("tasks of every size, rank and offset share a few launches, spawned and replayed", "[device]") {
    Config config;
    config.check = false;
    config.fuse = true;
    config.zero_copy = GENERATE(false, true);
    TaskManager manager(config);
    manager.gpu_register_source(0, stamping, "stamp", "-DID=get_global_id");
    const std::vector<Range> ranges = random_ranges(tasks);
    Buffer<Word> words = manager.adopt(stamped(ranges, 0));
    const auto spawn = [&] { spawn_all(manager, ranges, words); };

    CHECK(launches_of(manager, words, spawn) <= tasks / 20);
    const Recording recording = manager.record(spawn);
    CHECK(launches_of(manager, words, [&] { recording.spawn(); }) <= tasks / 20);
    CHECK(contents(words) == stamped(ranges, 2));
}

TEST_CASE("a kernel with no flat form gives the same answers, a launch for each range", "[device]") {
    TaskManager manager;
    manager.gpu_register_source(0, aliased + stamping, "stamp");
    const std::vector<Range> ranges{{{4, 2}, {1, 2}, 0},
                                    {{4, 2}, {1, 2}, 8},
                                    {{4, 2, 1}, {0, 0, 1}, 16},
                                    {{4, 2, 1}, {0, 0, 2}, 24},
                                    {{4, 2, 1}, {3, 0, 3}, 32}};
    Buffer<Word> words = manager.adopt(stamped(ranges, 0));
    CHECK(launches_of(manager, words, [&] { spawn_all(manager, ranges, words); }) >= 4);
    CHECK(contents(words) == stamped(ranges, 1));
}

TEST_CASE("ids far from zero are right, alone and fused, or else the task is refused", "[device]") {
    Config config;
    config.fuse = GENERATE(true, false);
    TaskManager manager(config);
    const std::string source = "kernel void far(global uint* x) { x[ID(0) - get_global_offset(0)] += ID(0) / 1000; }";
    manager.gpu_register_source(0, source, "far", "-DID=get_global_id");
    manager.gpu_register_source(1, aliased + source, "far");
    const auto spawn = [&](int command, const auto& range, int offset) {
        return manager.create_task(command, inout(range)).NDrange({4}, {}, {offset}).spawn();
    };
    Words x(16);
    spawn(0, std::span(x).first(4), 70'000).wait();
    for (std::size_t i = 0; i < x.size(); i += 4) spawn(0, std::span(x).subspan(i, 4), 1'000'000'000);
    spawn(0, tile(x, 8, 0, 0, 2, 2), 2'000'000).wait();
    manager.wait_all();
    const Word m = 1'000'000;
    CHECK(x == Words{m + 2070, m + 2070, m + 70, m + 70, m, m, m, m, m + 2000, m + 2000, m, m, m, m, m, m});

    Words y(4);
    try {
        spawn(1, std::span(y), 1'000'000'000).wait();
        CHECK(y == Words(4, m));
    } catch (const ArgumentError& error) {
        CHECK_HOLDS(std::string(error.what()), "wrong ids to a small range with so large an offset");
        CHECK(y == Words(4));
    }
}

TEST_CASE("a CPU function's blocks start from the offset, also in a replay") {
    TaskManager manager(plain_config());
    const std::vector<Range> ranges = random_ranges(30);
    Words words = stamped(ranges, 0);
    const auto spawn = [&] {
        for (const Range& range : ranges) {
            manager
                .create_task([&range](Block block, std::span<Word> own) { range.stamp(block, own); },
                             inout(&words[range.first], range.items()))
                .NDrange({1}, {}, {9})
                .NDrange(range.global, {}, range.offset)
                .spawn();
        }
    };
    spawn();
    manager.record(spawn).spawn();
    manager.wait_all();
    CHECK(words == stamped(ranges, 2));
}

TEST_CASE("an offset that does not suit its range is refused") {
    TaskManager manager(plain_config());
    HTask task = manager.create_task([] {});
    const auto refusal = [&](const Extent& global, const Extent& offset) {
        return message_of<ArgumentError>([&] { task.NDrange(global, {}, offset); });
    };
    CHECK_HOLDS(refusal({4, 4}, {1}), "its global size has 2 dimensions, but its offset has 1");
    CHECK_HOLDS(refusal({4}, {-1}), "a negative offset");
    CHECK_HOLDS(refusal({4}, {(1U << 31U) - 3}), "give ids of 2^31 or more");
    CHECK_HOLDS(refusal({4}, {SIZE_MAX}), "give ids of 2^31 or more");
    task.NDrange({4}, {}, {(1U << 31U) - 4}).spawn().wait();
}

TEST_CASE_METHOD(Workshop, "a CUDA kernel refuses an offset, and its output stays as it was") {
    script.backends = {"CUDA"};
    start().gpu_register_source(9, "__global__ void increment(unsigned* x) {}", "increment");
    Words words(4);
    HTask task = manager->create_task(9, inout(words)).NDrange({4}, {}, {1}).spawn();
    CHECK_HOLDS(message_of<ArgumentError>([&] { task.wait(); }), "a CUDA kernel cannot see");
    CHECK(words == Words(4));
}

} // namespace range_test

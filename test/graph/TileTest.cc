#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include "graph/BoxCutter.h"
#include "graph/SegmentMap.h"
#include "memory/Directory.h"

#include <random>
#include <set>

namespace tile_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

namespace {

using Addresses = std::multiset<std::uintptr_t>;

void add_bytes(Addresses& bytes, const Region& region) {
    for (std::size_t row = 0; row < region.rows; ++row) {
        for (std::size_t i = 0; i < region.width; ++i) bytes.insert(region.row(row).begin + i);
    }
}

Addresses bytes_of(const Region& region) {
    Addresses bytes;
    add_bytes(bytes, region);
    return bytes;
}

using Covered = std::vector<std::pair<Region, Segment*>>;

/// How many of the regions are not made of exactly their segments.
std::size_t count_misfits(const Covered& covered) {
    return std::ranges::count_if(covered, [](const auto& one) {
        Addresses visited;
        for_each_segment(*one.second, one.first, [&](const Segment& segment) { add_bytes(visited, segment.region()); });
        return visited != bytes_of(one.first);
    });
}

Addresses bytes_in(SegmentMap& map) {
    Addresses all;
    map.for_each([&](const Segment& segment) { add_bytes(all, segment.region()); });
    return all;
}

using Triple = std::array<std::size_t, 3>;

Region box_in(const Lattice& lattice, const Triple& corner, const Triple& size) {
    const std::uintptr_t begin =
        lattice.plane + corner[2] * lattice.plane_pitch + corner[1] * lattice.pitch + corner[0];
    return Region::of_planes(Region::of_rows(begin, size[0], size[1], lattice.pitch), size[2], lattice.plane_pitch);
}

struct Shapes {
    std::size_t below(std::size_t limit) { return random() % limit; }
    std::pair<Region, std::size_t> next() {
        if (below(4) == 0) return {{1000 + below(150), 1 + below(60)}, 0};
        const std::size_t pitch = std::array{12, 12, 12, 7, 24}.at(below(5));
        const std::size_t column = below(pitch);
        return {Region::of_rows(1000 + below(3) / 2 + below(8) * pitch + column, 1 + below(pitch - column),
                                1 + below(8), pitch),
                column};
    }
    std::pair<Region, Lattice> next_box() {
        const Triple shape = std::vector<Triple>{{12, 4, 6}, {12, 4, 6}, {12, 1, 9}, {1, 7, 5}, {5, 3, 7}}.at(below(5));
        const Lattice lattice{1000 + below(4) / 3, shape[0], shape[0] * shape[1]};
        Triple corner{};
        Triple size{};
        for (std::size_t axis = 0; axis < 3; ++axis) {
            size[axis] = below(4) == 0 ? shape[axis] : 1 + below(shape[axis]);
            corner[axis] = below(shape[axis] - size[axis] + 1);
        }
        return {box_in(lattice, corner, size), lattice};
    }

    std::mt19937 random{11};
};

} // namespace

TEST_CASE_METHOD(Shapes, "regions meet and contain each other exactly when their bytes do") {
    std::size_t wrong = 0;
    for (int round = 0; round < 5000; ++round) {
        const Region a = next().first;
        const Region b = next().first;
        const Addresses in_a = bytes_of(a);
        const Addresses in_b = bytes_of(b);
        const std::size_t shared =
            std::ranges::count_if(in_b, [&](std::uintptr_t byte) { return in_a.contains(byte); });
        wrong += a.meets(b) != (shared != 0) || a.contains(b) != (shared == in_b.size()) ? 1 : 0;
    }
    CHECK(wrong == 0);
}

TEST_CASE_METHOD(Shapes, "every region covered so far is still made of exactly its segments") {
    Pool<Segment> pool;
    Directory directory;
    std::size_t wrong = 0;
    for (int round = 0; round < 200; ++round) {
        SegmentMap map(pool, directory);
        if (round % 2 == 0) map.cover({900, 600});
        Covered covered;
        for (int i = 0; i < 8; ++i) {
            const auto [region, column] = next();
            covered.emplace_back(region, &map.cover(region, 0, column));
        }
        wrong += count_misfits(covered);
        const Addresses all = bytes_in(map);
        wrong += std::adjacent_find(all.begin(), all.end()) != all.end() ? 1 : 0;
        map.clear();
    }
    CHECK(wrong == 0);
}

TEST_CASE_METHOD(Shapes, "the same where boxes of two arrays' shapes are mixed in") {
    Pool<Segment> pool;
    Directory directory;
    std::size_t wrong = 0;
    for (int round = 0; round < 400; ++round) {
        SegmentMap map(pool, directory);
        const Region whole{990, 400};
        map.cover(whole);
        Covered covered;
        for (int i = 0; i < 8; ++i) {
            if (below(4) == 0) {
                const auto [region, column] = next();
                covered.emplace_back(region, &map.cover(region, 0, column));
            } else if (const auto [box, lattice] = next_box(); box.has_gaps()) {
                covered.emplace_back(box, &map.cover_box(box, lattice));
            }
        }
        wrong += count_misfits(covered);
        const Addresses all = bytes_in(map);
        wrong += all != bytes_of(whole) ? 1 : 0;
        map.clear();
    }
    CHECK(wrong == 0);
}

TEST_CASE("the faces and ghosts of a box make as few segments whatever its size") {
    Pool<Segment> pool;
    Directory directory;
    SegmentMap map(pool, directory);
    const std::size_t side = GENERATE(8, 200);
    const Lattice lattice{4096, side, side * side};
    map.cover({lattice.plane, side * side * side});
    for (std::size_t axis = 0; axis < 3; ++axis) {
        for (const std::size_t depth : {std::size_t{0}, std::size_t{1}, side - 2, side - 1}) {
            Triple corner{1, 1, 1};
            Triple size{side - 2, side - 2, side - 2};
            corner[axis] = depth;
            size[axis] = 1;
            map.cover_box(box_in(lattice, corner, size), lattice);
        }
    }
    std::size_t segments = 0;
    map.for_each([&](const Segment&) { ++segments; });
    CHECK(segments <= 64);
}

TEST_CASE("each tile of a matrix is one segment, however many rows it has") {
    Pool<Segment> pool;
    Directory directory;
    SegmentMap map(pool, directory);
    constexpr std::size_t side = 4096;
    constexpr std::size_t tile = 1024;
    if (GENERATE(false, true)) map.cover({side, side * side});
    for (const std::size_t index : {5, 0, 15, 4, 7, 6, 1, 2, 3, 8, 10, 9, 11, 14, 13, 12}) {
        const std::size_t column = index % 4 * tile;
        map.cover({side + index / 4 * tile * side + column, tile, tile, side}, 0, column);
    }
    std::size_t segments = 0;
    map.for_each([&](const Segment&) { ++segments; });
    CHECK(segments == 16);
}

TEST_CASE_METHOD(Workshop, "tiles side by side run at the same time") {
    start();
    Words matrix(16);
    Gate left;
    Gate right;
    const auto meet = [&](Gate& own, Gate& other, std::size_t column) {
        const auto function = [&own, &other](Tile<Word> part) {
            own.open();
            other.pass();
            part(3, 1) = static_cast<Word>(part.ld());
        };
        manager->create_task(function, inout(tile(matrix, 4, 0, column, 4, 2))).spawn();
    };
    meet(left, right, 0);
    meet(right, left, 2);
    manager->wait_all();
    CHECK(Words(matrix.begin() + 12, matrix.end()) == Words{0, 4, 0, 4});
}

TEST_CASE_METHOD(Workshop, "a kernel gets a tile packed, and the bytes around it are left alone",
                 "[device][portable]") {
    start(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    const std::size_t side = GENERATE(6, 1500);
    std::pmr::vector<Word> matrix(side * side, 7,
                                  GENERATE(true, false) ? manager->pinned_memory() : std::pmr::new_delete_resource());
    Words expected(side * side, 8);
    const std::size_t inner = side - 3;
    for (std::size_t i = 0; i < inner * inner; ++i)
        expected[(i / inner + 2) * side + i % inner + 1] = static_cast<Word>(i + 2);
    const auto steps = [&](auto&& whole) {
        task(Number, GPU_ANY, overwrite(tile(whole, side, 2, 1, inner, inner))).spawn();
        task(Increment, GPU_ANY, inout(whole)).spawn();
        task(Increment, GPU_ANY, inout(tile(whole, side, 2, 1, inner, inner))).spawn();
        manager->wait_all();
    };
    if (GENERATE(true, false)) {
        steps(matrix);
    } else {
        steps(manager->adopt(matrix));
    }
    CHECK(std::ranges::equal(matrix, expected));
}

TEST_CASE_METHOD(Workshop, "only a tile's own bytes move") {
    start();
    Words matrix(100);
    task(Increment, GPU_ANY, inout(tile(matrix, 10, 1, 1, 3, 2))).spawn().wait();
    CHECK(std::pair(uploaded(), downloaded()) == std::pair(24UL, 24UL));
    CHECK(std::ranges::count(matrix, 1) == 6);
}

TEST_CASE_METHOD(Workshop, "a tile that leaves its matrix, or suits no parameter, is refused") {
    start();
    Words matrix(18);
    CHECK(tile(matrix, 5, 1, 0, 3, 3).rows() == 3);
    CHECK_HOLDS(message_of<UsageError>([&] { tile(matrix, 5, 1, 1, 3, 3); }), "3 by 3 at row 1, column 1");
    CHECK_THROWS_AS(tile(matrix, 5, 0, 3, 1, 3), UsageError);
    CHECK_THROWS_AS(tile(matrix, 0, 0, 0, 0, 0), UsageError);
    CHECK_THROWS_AS(tile(matrix, 5, -1, 0, 2, 1), UsageError);
    task(Increment, GPU_ANY, inout(tile(matrix, 5, 4, 5, 0, 0))).spawn().wait();
    const auto corner = tile(matrix, 5, 0, 0, 2, 2);
    CHECK_HOLDS(message_of<ArgumentError>([&] { manager->create_task([](std::span<Word>) {}, inout(corner)).spawn(); }),
                "is a tile");
    CHECK_THROWS_AS(task(Add, ANY, inout(corner), overwrite(tile(matrix, 5, 1, 1, 2, 2))).spawn(), ArgumentError);
    task(Assign, ANY, in(corner), overwrite(tile(matrix, 5, 0, 2, 2, 2))).spawn().wait();
}

} // namespace tile_test

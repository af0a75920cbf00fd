#include "Catch.h"

#include "graph/RegionIndex.h"

#include <map>
#include <random>
#include <set>

namespace region_index_test {

using namespace ceria::detail;

TEST_CASE("an index finds exactly the regions that meet a run or a tile") {
    std::mt19937 random(5);
    const auto shape = [&] { return Region::of_rows(1 + random() % 900, 1 + random() % 20, 1 + random() % 3, 40); };
    RegionIndex<std::uint64_t> index;
    std::map<std::uint64_t, Region> held;
    std::size_t wrong = 0;
    for (int step = 0; step < 3000; ++step) {
        const std::uint64_t number = random() % 200;
        if (const auto entry = held.extract(number)) {
            index.erase(entry.mapped(), number);
        } else {
            index.insert(held[number] = shape(), number, number);
        }
        const Region wanted = shape();
        std::multiset<std::uint64_t> expected;
        for (const auto& [other, region] : held) {
            if (region.meets(wanted)) expected.insert(other);
        }
        std::multiset<std::uint64_t> found;
        index.for_each_meeting(wanted, [&](std::uint64_t value) { found.insert(value); });
        const std::uint64_t* const earlier = index.find(
            wanted, [](std::uint64_t) { return true; }, number);
        const bool is_right = earlier == nullptr ? expected.lower_bound(number) == expected.begin()
                                                 : *earlier < number && expected.contains(*earlier);
        wrong += found == expected && is_right ? 0 : 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("two regions meet exactly if they share a byte") {
    std::mt19937 random(6);
    const auto shape = [&] {
        const std::size_t pitch = random() % 3 == 0 ? 7 : 12;
        return Region::of_rows(1 + random() % 60, 1 + random() % pitch, 1 + random() % 5, pitch);
    };
    std::size_t wrong = 0;
    for (int pair = 0; pair < 20000; ++pair) {
        const Region a = shape();
        const Region b = shape();
        bool shares = false;
        for (std::uintptr_t byte = a.begin; byte < a.end(); ++byte) shares |= a.contains(byte) && b.contains(byte);
        wrong += a.meets(b) == shares ? 0 : 1;
    }
    CHECK(wrong == 0);
}

} // namespace region_index_test

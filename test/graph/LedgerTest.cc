#include "Catch.h"
#include "Dice.h"

#include "graph/Ledger.h"

#include <algorithm>
#include <deque>

namespace ledger_test {

using namespace ceria::detail;
using ceria::test::Dice;

namespace {

constexpr std::uintptr_t base = 1000;

Region random_region(Dice& dice) {
    const std::size_t pitch = dice.pick({40, 40, 40, 64, 400});
    const std::size_t width = 1 + dice.below(dice.one_in(8) ? pitch : 6);
    const Region plane = Region::of_rows(base + dice.below(20000), width, 1 + dice.below(5), pitch);
    return dice.one_in(4) ? Region::of_planes(plane, 2 + dice.below(3), pitch * 5 + dice.below(2) * 7) : plane;
}

} // namespace

TEST_CASE("a ledger's rivals are just the entries that share bytes, unless both only read") {
    Dice dice(GENERATE(range(0, 4)));
    Ledger ledger(base);
    std::deque<Particulars> particulars;
    std::uint32_t entries = 0;
    for (int i = 0; i < 500; ++i) {
        Access access;
        access.particulars = &particulars.emplace_back();
        const Region region = access.particulars->region = random_region(dice);
        access.data = pointer_to(region.begin);
        access.bytes = region.bytes();
        access.kind = region.has_gaps() ? Access::Kind::gapped : Access::Kind::particular;
        access.writes = dice.one_in(2);
        if (ledger.find(access) != Ledger::none) continue;
        REQUIRE(ledger.add(access) == entries);
        REQUIRE(ledger.find(access) == entries++);
    }
    std::size_t rivalries = 0;
    for (std::uint32_t a = 0; a < entries; ++a) {
        std::vector<std::uint32_t> expected;
        for (std::uint32_t b = 0; b < entries; ++b) {
            const bool only_read = ledger[a].claim == Ledger::Claim::read && ledger[b].claim == Ledger::Claim::read;
            if (a != b && !only_read && ledger[a].region.meets(ledger[b].region)) expected.push_back(b);
        }
        std::vector<std::uint32_t> found;
        for (const Ledger::Rival rival : ledger[a].rivals) found.push_back(std::uint32_t{rival.index});
        if (!std::ranges::is_permutation(found, expected)) FAIL("entry " << a);
        rivalries += expected.size();
    }
    CHECK(rivalries > 100);
}

} // namespace ledger_test

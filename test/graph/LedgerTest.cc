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
        const Region region = random_region(dice);
        access.particulars = &particulars.emplace_back(region, nullptr);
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
        const auto& found = ledger[a].rivals;
        if (!std::ranges::is_permutation(found, expected)) FAIL("entry " << a);
        for (std::size_t i = 0; i < found.size(); ++i) {
            const Ledger::Entry& rival = ledger[found[i]];
            const bool covers = rival.claim != Ledger::Claim::read && rival.region.contains(ledger[a].region);
            if (covers != (i < ledger[a].covers)) FAIL("rival " << i << " of entry " << a);
        }
        rivalries += expected.size();
    }
    CHECK(rivalries > 100);
}

} // namespace ledger_test

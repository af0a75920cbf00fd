#include "Catch.h"

#include "memory/Arenas.h"
#include "memory/Budget.h"
#include "support/Bytes.h"

#include <iterator>
#include <map>
#include <numeric>
#include <random>

namespace arenas_test {

using namespace ceria::detail;

TEST_CASE("allocations of one use follow each other, whatever comes between") {
    Arenas arenas;
    arenas.add({Arenas::first_arena, 1024 * MiB});
    const Allocation first = arenas.allocate(100, 128, Use::read).value();
    arenas.allocate(100, 128, Use::write).value();
    const Allocation second = arenas.allocate(100, 128, Use::read).value();
    CHECK(second.address == first.address + 128);
    CHECK(second.padding == 28);
}

TEST_CASE("random allocations are aligned, never overlap, keep to the budget and all come back") {
    constexpr std::uint64_t budget = 16 * MiB;
    Arenas arenas;
    arenas.add({Arenas::first_arena, budget});
    std::mt19937 random(7);
    std::map<DeviceAddress, Allocation> live;
    std::size_t refusals = 0;
    bool is_sound = true;
    for (int round = 0; round < 20000; ++round) {
        const std::uint64_t alignment = random() % 4 == 0 ? 512 : 128;
        const auto use = static_cast<Use>(random() % 3);
        const std::uint64_t bytes = 1 + random() % (std::uint64_t{1} << random() % 22);
        const std::optional<Allocation> made = arenas.allocate(bytes, alignment, use);
        if (made) {
            const auto [at, is_new] = live.emplace(made->address - made->padding, *made);
            const auto end_of = [](auto entry) { return entry->second.address + entry->second.bytes; };
            is_sound = is_sound && is_new && made->address.offset() % alignment == 0 && end_of(at).offset() <= budget &&
                       (at == live.begin() || end_of(std::prev(at)) <= at->first) &&
                       (std::next(at) == live.end() || end_of(at) <= std::next(at)->first);
        }
        refusals += made ? 0 : 1;
        for (int frees = made ? 0 : 20; frees > 0 && !live.empty(); --frees) {
            const auto victim = std::next(live.begin(), static_cast<std::ptrdiff_t>(random() % live.size()));
            arenas.free(victim->second);
            live.erase(victim);
        }
    }
    CHECK(is_sound);
    CHECK(refusals > 0);
    for (const auto& [address, allocation] : live) arenas.free(allocation);
    CHECK(arenas.is_unused());
    CHECK(arenas.allocate(budget, 128, Use::read).has_value());
}

TEST_CASE("ranges that add up to the budget fit in arenas made for them") {
    const Budget budget(100 * MiB, 64 * MiB);
    const std::vector<std::uint64_t> ranges{10 * MiB, 60 * MiB, 1 * MiB, 29 * MiB};
    Arenas arenas;
    for (const std::uint64_t size : budget.arenas_for(ranges, 128)) {
        CHECK(size <= 64 * MiB);
        arenas.add(arenas.number({&size, 1}).front());
    }
    CHECK(arenas.total() == 100 * MiB);
    for (const std::uint64_t range : ranges) CHECK(arenas.allocate_lowest(range, 128, Use::read).has_value());
    CHECK_FALSE(arenas.allocate(1, 128, Use::read).has_value());
    CHECK(budget.next_arena(arenas, 1) == 0);
}

} // namespace arenas_test

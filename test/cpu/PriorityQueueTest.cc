#include "Catch.h"

#include "support/PriorityQueue.h"

#include <algorithm>
#include <random>
#include <vector>

namespace priority_queue_test {

using ceria::detail::PriorityQueue;

TEST_CASE("a queue gives the highest priority first, and keeps the order of equals") {
    using Entry = std::pair<int, int>; // Its priority, and the step that made it.
    const unsigned priorities = GENERATE(1U, 3U, 1000U);
    std::mt19937 random(priorities);
    PriorityQueue<Entry> queue;
    std::vector<Entry> expected;
    std::size_t wrong = 0;
    for (int step = 0; step < 5000; ++step) {
        const Entry entry{static_cast<int>(random() % priorities) - 1, step};
        const auto action = random() % (expected.empty() ? 2 : 4);
        if (action < 2) {
            action == 0 ? queue.push(entry, entry.first) : queue.push_first(entry, entry.first);
            const auto is_before = [&](const Entry& other) {
                return action == 0 ? other.first >= entry.first : other.first > entry.first;
            };
            expected.insert(std::ranges::partition_point(expected, is_before), entry);
        } else if (action == 2) {
            wrong += queue.front() != expected.front() || queue.pop() != expected.front() ? 1 : 0;
            expected.erase(expected.begin());
        } else {
            const std::size_t place = random() % expected.size();
            std::size_t seen = 0;
            wrong += queue.take_first([&](const Entry&) { return seen++ == place; }) != expected[place] ? 1 : 0;
            expected.erase(expected.begin() + static_cast<std::ptrdiff_t>(place));
        }
        std::size_t next = 0;
        const bool is_in_order = queue.all_of([&](const Entry& held) { return held == expected.at(next++); });
        wrong += is_in_order && next == expected.size() && queue.size() == next ? 0 : 1;
    }
    CHECK(wrong == 0);
}

} // namespace priority_queue_test

#pragma once

#include "graph/Task.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>

namespace ceria::detail {

/// Tasks of one scope that have their serial but are not linked yet, in order, with the bytes that any of them named.
class Waitlist {
public:
    void push(Task& task) {
        task.node.is_put_off = true;
        tasks_.push_back(&task);
        for (const Access& access : task.accesses) {
            if (access.is_ordered()) add(access.begin(), access.end());
        }
    }

    [[nodiscard]] bool is_empty() const { return tasks_.empty(); }
    [[nodiscard]] Task& front() const { return *tasks_.front(); }

    void pop() {
        front().node.is_put_off = false;
        tasks_.pop_front();
    }

    [[nodiscard]] bool overlaps(const Task& task) const {
        return std::any_of(task.accesses.begin(), task.accesses.end(), [&](const Access& access) {
            return access.is_ordered() && overlaps(access.begin(), access.end());
        });
    }
    [[nodiscard]] bool overlaps(std::uintptr_t begin, std::uintptr_t end) const {
        const auto after = ranges_.lower_bound(end);
        return after != ranges_.begin() && std::prev(after)->second > begin;
    }

private:
    void add(std::uintptr_t begin, std::uintptr_t end) {
        auto after = ranges_.upper_bound(end);
        while (after != ranges_.begin() && std::prev(after)->second >= begin) {
            begin = std::min(begin, std::prev(after)->first);
            end = std::max(end, std::prev(after)->second);
            ranges_.erase(std::prev(after));
        }
        ranges_.emplace_hint(after, begin, end);
    }

    std::deque<Task*> tasks_;
    std::map<std::uintptr_t, std::uintptr_t> ranges_; ///< Disjoint, from begin to end.
};

} // namespace ceria::detail

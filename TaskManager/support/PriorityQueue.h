#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>

namespace ceria::detail {

/// Values by priority: the highest first, and first in first out among equals. Not thread-safe.
///
/// Most queues see only one priority, so the values of one are in a deque. The others are in a tree.
template <class T>
class PriorityQueue {
public:
    void push(T value, int priority) {
        if (claims_deque(priority)) return deque_.push_back(std::move(value));
        tree_.emplace(priority, std::move(value));
    }
    /// Ahead of its equals.
    void push_first(T value, int priority) {
        if (claims_deque(priority)) return deque_.push_front(std::move(value));
        tree_.emplace_hint(tree_.lower_bound(priority), priority, std::move(value));
    }

    T pop() {
        if (is_tree_first()) return std::move(tree_.extract(tree_.begin()).mapped());
        T value = std::move(deque_.front());
        deque_.pop_front();
        return value;
    }

    /// Visits the values in order until `holds` returns false. Returns whether it never did.
    template <class Holds>
    [[nodiscard]] bool all_of(Holds holds) const {
        const auto holds_in_tree = [&](const auto& entry) { return holds(entry.second); };
        const auto lower = tree_.lower_bound(deque_priority_);
        return std::all_of(tree_.begin(), lower, holds_in_tree) && std::all_of(deque_.begin(), deque_.end(), holds) &&
               std::all_of(lower, tree_.end(), holds_in_tree);
    }

    /// Visits the values in order, and takes out the first that `is_wanted`.
    template <class IsWanted>
    std::optional<T> take_first(IsWanted is_wanted) {
        const auto take_from_tree = [&](auto entry, auto end) -> std::optional<T> {
            while (entry != end && !is_wanted(entry->second)) ++entry;
            if (entry == end) return std::nullopt;
            return std::move(tree_.extract(entry).mapped());
        };
        const auto lower = tree_.lower_bound(deque_priority_);
        if (std::optional<T> higher = take_from_tree(tree_.begin(), lower)) return higher;
        const auto entry = std::find_if(deque_.begin(), deque_.end(), std::ref(is_wanted));
        if (entry == deque_.end()) return take_from_tree(lower, tree_.end());
        std::optional<T> value = std::move(*entry);
        deque_.erase(entry);
        return value;
    }

    [[nodiscard]] const T& front() const { return is_tree_first() ? tree_.begin()->second : deque_.front(); }
    [[nodiscard]] std::size_t size() const { return deque_.size() + tree_.size(); }
    [[nodiscard]] bool empty() const { return deque_.empty() && tree_.empty(); }

private:
    /// Whether values of this priority go in the deque. An empty deque passes to any priority that the tree lacks.
    bool claims_deque(int priority) {
        if (priority != deque_priority_ && deque_.empty() && !tree_.contains(priority)) deque_priority_ = priority;
        return priority == deque_priority_;
    }
    [[nodiscard]] bool is_tree_first() const {
        return !tree_.empty() && (deque_.empty() || tree_.begin()->first > deque_priority_);
    }

    std::deque<T> deque_;
    int deque_priority_ = 0;
    std::multimap<int, T, std::greater<>> tree_;
};

} // namespace ceria::detail

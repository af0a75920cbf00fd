#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

namespace ceria::detail {

/// Pointers to things with a `priority()`: the highest first, and first in first out among equals. Not thread-safe.
template <class T>
class RankedQueue {
public:
    void push(T& item) {
        const int rank = item.priority();
        if (entries_.empty() || entries_.back().rank >= rank) return entries_.push_back({&item, rank});
        const auto is_before = [&](const Entry& entry) { return entry.rank >= rank; };
        entries_.insert(std::partition_point(entries_.begin(), entries_.end(), is_before), {&item, rank});
    }
    /// Ahead of its equals.
    void push_first(T& item) {
        const int rank = item.priority();
        const auto is_before = [&](const Entry& entry) { return entry.rank > rank; };
        entries_.insert(std::partition_point(entries_.begin(), entries_.end(), is_before), {&item, rank});
    }

    T& pop() {
        T& item = front();
        entries_.pop_front();
        return item;
    }

    [[nodiscard]] T& front() const { return *entries_.front().item; }
    [[nodiscard]] T& operator[](std::size_t index) const { return *entries_[index].item; }
    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    [[nodiscard]] bool empty() const { return entries_.empty(); }

private:
    struct Entry {
        T* item;
        int rank;
    };

    std::deque<Entry> entries_;
};

} // namespace ceria::detail

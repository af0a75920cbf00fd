#pragma once

#include "support/PriorityQueue.h"

#include <cstddef>

namespace ceria::detail {

/// Pointers to things with a `priority()`: the highest first, and first in first out among equals. Not thread-safe.
template <class T>
class RankedQueue {
public:
    void push(T& item) { items_.push(&item, item.priority()); }
    /// Ahead of its equals.
    void push_first(T& item) { items_.push_first(&item, item.priority()); }
    T& pop() { return *items_.pop(); }

    /// Visits the items in order until `holds` returns false. Returns whether it never did.
    template <class Holds>
    [[nodiscard]] bool all_of(Holds holds) const {
        return items_.all_of([&](T* item) { return holds(*item); });
    }

    [[nodiscard]] T& front() const { return *items_.front(); }
    [[nodiscard]] std::size_t size() const { return items_.size(); }
    [[nodiscard]] bool empty() const { return items_.empty(); }

private:
    PriorityQueue<T*> items_;
};

} // namespace ceria::detail

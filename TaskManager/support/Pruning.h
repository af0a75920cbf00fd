#pragma once

#include <algorithm>
#include <utility>

namespace ceria::detail {

template <class Vector, class IsStale>
[[gnu::noinline]] void prune(Vector& vector, IsStale is_stale) {
    vector.erase(std::remove_if(vector.begin(), vector.end(), is_stale), vector.end());
    // With half the room free, the next sweep is as far off as this one was long.
    vector.reserve(2 * vector.size());
}

/// Appends to a vector whose elements go stale without notice. They are swept out whenever it is full, which costs a
/// constant time for each element.
template <class Vector, class IsStale>
[[gnu::always_inline]] inline void push_pruning(Vector& vector, typename Vector::value_type value, IsStale is_stale) {
    if (vector.size() == vector.capacity()) prune(vector, is_stale);
    vector.emplace_back(std::move(value));
}

} // namespace ceria::detail

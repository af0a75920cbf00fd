#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

namespace ceria::detail {

/// Objects that are reused without being destroyed, so they keep their address and their members' capacity. The
/// caller resets them. Not thread-safe.
template <class T>
class Pool {
public:
    T& take() {
        if (free_.empty()) grow();
        T& object = *free_.back();
        free_.pop_back();
        return object;
    }

    void give(T& object) { free_.push_back(&object); }
    void give(std::span<T* const> objects) { free_.insert(free_.end(), objects.begin(), objects.end()); }

    /// The object that `take` will return after `skip` others, if there is one yet.
    [[nodiscard]] const T* upcoming(std::size_t skip) const {
        return skip < free_.size() ? free_[free_.size() - 1 - skip] : nullptr;
    }

    [[nodiscard]] bool all_free() const { return free_.size() == chunks_.size() * chunk_size; }

private:
    static constexpr std::size_t chunk_size = 64;

    void grow() {
        auto& chunk = *chunks_.emplace_back(std::make_unique<std::array<T, chunk_size>>());
        for (auto object = chunk.rbegin(); object != chunk.rend(); ++object) free_.push_back(&*object);
    }

    std::vector<std::unique_ptr<std::array<T, chunk_size>>> chunks_;
    std::vector<T*> free_;
};

} // namespace ceria::detail

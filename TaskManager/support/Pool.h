#pragma once

#include "support/SpinLock.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <unordered_map>
#include <unordered_set>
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

    /// Visits every object, taken or free.
    template <class Visit>
    void for_each(Visit visit) {
        for (const auto& chunk : chunks_) {
            for (T& object : std::span(chunk.get(), chunk.get_deleter().count)) visit(object);
        }
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] std::size_t taken() const { return size_ - free_.size(); }
    /// Whether the next `take` will allocate.
    [[nodiscard]] bool is_exhausted() const { return free_.empty(); }

    /// Whether so much has become free that `shrink` is worth its time.
    [[nodiscard]] bool is_overgrown() const { return free_.size() >= shrink_at_; }
    /// Gives the chunks that are wholly free back to the system, but for enough to serve an ordinary flood.
    void shrink() {
        const auto chunk_of = [](const T* object) { return reinterpret_cast<std::uintptr_t>(object) / huge_page; };
        std::unordered_map<std::uintptr_t, std::size_t> free_in;
        for (const T* object : free_) ++free_in[chunk_of(object)];
        std::unordered_set<std::uintptr_t> freed;
        std::size_t left = free_.size();
        std::erase_if(chunks_, [&](const auto& chunk) {
            const std::size_t count = chunk.get_deleter().count;
            const bool goes =
                chunk.get_deleter().is_huge() && free_in[chunk_of(chunk.get())] == count && left >= kept + count;
            if (!goes) return false;
            freed.insert(chunk_of(chunk.get()));
            left -= count;
            size_ -= count;
            return true;
        });
        std::erase_if(free_, [&](const T* object) { return freed.contains(chunk_of(object)); });
        shrink_at_ = 2 * std::max(kept, free_.size());
    }

private:
    static constexpr std::size_t small_chunk = 64;
    static constexpr std::size_t huge_page = std::size_t{2} << 20U;

    static constexpr std::size_t kept = 32768;

    struct Destroy {
        std::size_t count;
        std::align_val_t alignment;

        [[nodiscard]] bool is_huge() const { return alignment == std::align_val_t{huge_page}; }
        void operator()(T* objects) const {
            std::destroy_n(objects, count);
            // malloc may keep what it is given back.
            if (is_huge()) madvise(objects, huge_page, MADV_DONTNEED);
            ::operator delete(objects, alignment);
        }
    };

    /// A flood's objects go in huge pages, since walking them would otherwise miss the TLB all the time.
    void grow() {
        const bool is_flood = size_ >= 4 * small_chunk;
        const std::size_t bytes = is_flood ? huge_page : small_chunk * sizeof(T);
        const Destroy destroy{bytes / sizeof(T), std::align_val_t{is_flood ? huge_page : alignof(T)}};
        // So that `give` never allocates.
        if (free_.capacity() < size_ + destroy.count) free_.reserve(2 * (size_ + destroy.count));
        T* const objects = static_cast<T*>(::operator new(bytes, destroy.alignment));
        if (is_flood) madvise(objects, bytes, MADV_HUGEPAGE);
        std::uninitialized_default_construct_n(objects, destroy.count);
        chunks_.push_back(std::unique_ptr<T, Destroy>(objects, destroy));
        size_ += destroy.count;
        for (std::size_t i = destroy.count; i-- > 0;) free_.push_back(objects + i);
    }

    std::vector<std::unique_ptr<T, Destroy>> chunks_;
    std::vector<T*> free_;
    std::size_t size_ = 0;
    std::size_t shrink_at_ = 2 * kept;
};

} // namespace ceria::detail

#pragma once

#include "graph/Region.h"

#include <ceria/detail/Reducer.h>
#include <ceria/detail/Type.h>

#include <boost/align/aligned_delete.hpp>
#include <boost/container/small_vector.hpp>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

namespace ceria::detail {

/// The host's copies of one `reduce` argument, one for each block. Different threads may fill different ones.
class PrivateCopies {
public:
    /// Takes room for `at_once` of the copies, and touches none of it. Throws `std::bad_alloc`.
    PrivateCopies(const Reducer& reducer, const Type& type, std::size_t bytes, std::size_t copies, std::size_t at_once);
    PrivateCopies(const PrivateCopies&) = delete;
    PrivateCopies& operator=(const PrivateCopies&) = delete;
    ~PrivateCopies();

    [[nodiscard]] std::byte* at(std::size_t copy) const { return copies_[copy].room; }
    /// Fills a copy with the identity. Blocks start in order, and one that is `at_once` ahead of the folds waits here.
    /// Throws `OutOfMemory` if folding has stopped and the host has no more room.
    void fill(std::size_t copy);
    /// Notes that a device will write the copy, whose elements are then plain bytes.
    void take_as_filled(std::size_t copy) { copies_[copy].state = State::filled; }

    /// Notes that a copy's block has ended, and folds those whose turn has come.
    void finish(std::size_t copy, const Region& region);
    /// For a block that will not call `finish`. From now on each copy gets room of its own.
    void stop_folding();
    /// Folds every copy that is left into the region, in order.
    void fold_into(const Region& region);

private:
    enum class State : std::uint8_t { empty, filled, finished };
    struct Copy {
        std::byte* room = nullptr;
        State state = State::empty;
    };

    bool add_rooms(std::size_t count);
    void fold_next(const Region& region);

    const Reducer& reducer_;
    std::size_t element_size_;
    std::size_t elements_;
    std::size_t alignment_;
    std::size_t at_once_;

    std::mutex mutex_;
    std::condition_variable has_folded_;
    bool has_stopped_ = false;
    boost::container::small_vector<std::unique_ptr<std::byte, boost::alignment::aligned_delete>, 1> memory_;
    boost::container::small_vector<Copy, 1> copies_;
    boost::container::small_vector<std::byte*, 1> free_rooms_; ///< The last is the next to be used.
    std::size_t folded_ = 0;
};

} // namespace ceria::detail

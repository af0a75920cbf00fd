#pragma once

#include "graph/Region.h"

#include <ceria/detail/Reducer.h>
#include <ceria/detail/Type.h>

#include <boost/align/aligned_delete.hpp>
#include <boost/container/small_vector.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

namespace ceria::detail {

/// The host's copies of one `reduce` argument, one for each block. Different threads may fill different ones.
class PrivateCopies {
public:
    /// Takes room and touches none of it. Throws `std::bad_alloc`.
    PrivateCopies(const Reducer& reducer, const Type& type, std::size_t bytes, std::size_t copies);
    PrivateCopies(const PrivateCopies&) = delete;
    PrivateCopies& operator=(const PrivateCopies&) = delete;
    ~PrivateCopies();

    [[nodiscard]] std::byte* at(std::size_t copy) const { return memory_.get() + copies_[copy].room * stride_; }
    /// Gives the copy the room of one that has been folded, if there is such, and fills it with the identity.
    void fill(std::size_t copy);
    /// Notes that a device will write the copy, whose elements are then plain bytes.
    void take_as_filled(std::size_t copy) { copies_[copy].state = State::filled; }

    /// Notes that a copy's block has ended, and folds those whose turn has come. A caller waits while another folds, so
    /// the workers cannot outrun the folds.
    void finish(std::size_t copy, const Region& region);
    /// Folds every copy that is left into the region, in order.
    void fold_into(const Region& region);

private:
    enum class State : std::uint8_t { empty, filled, finished };
    struct Copy {
        std::uint32_t room = 0;
        State state = State::empty;
    };

    void fold_next(const Region& region);

    const Reducer& reducer_;
    std::size_t element_size_;
    std::size_t elements_;
    std::size_t stride_;
    std::unique_ptr<std::byte, boost::alignment::aligned_delete> memory_;

    std::mutex mutex_;
    boost::container::small_vector<Copy, 1> copies_;
    boost::container::small_vector<std::uint32_t, 1> free_rooms_; ///< The last is the next to be used.
    std::size_t folded_ = 0;
};

} // namespace ceria::detail

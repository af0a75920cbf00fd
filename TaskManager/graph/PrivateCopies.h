#pragma once

#include "graph/Region.h"

#include <ceria/detail/Reducer.h>
#include <ceria/detail/Type.h>

#include <boost/align/aligned_delete.hpp>

#include <cstddef>
#include <memory>

namespace ceria::detail {

/// The host's copies of one `reduce` argument, one for each block. Different threads may fill different ones.
class PrivateCopies {
public:
    /// Takes room and touches none of it. Throws `std::bad_alloc`.
    PrivateCopies(const Reducer& reducer, const Type& type, std::size_t bytes, std::size_t copies);
    PrivateCopies(const PrivateCopies&) = delete;
    PrivateCopies& operator=(const PrivateCopies&) = delete;
    ~PrivateCopies();

    [[nodiscard]] std::byte* at(std::size_t copy) const { return memory_.get() + copy * stride_; }
    void fill(std::size_t copy);
    /// Notes that a device will write the copy, whose elements are then plain bytes.
    void take_as_filled(std::size_t copy) { is_filled(copy) = std::byte{1}; }

    /// Folds every copy into the region, in order.
    void fold_into(const Region& region) const;

private:
    [[nodiscard]] std::byte& is_filled(std::size_t copy) const { return at(copies_)[copy]; }

    const Reducer& reducer_;
    std::size_t element_size_;
    std::size_t elements_;
    std::size_t copies_;
    std::size_t stride_;
    std::unique_ptr<std::byte, boost::alignment::aligned_delete> memory_; ///< The copies, then a flag for each.
};

} // namespace ceria::detail

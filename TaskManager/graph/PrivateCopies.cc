#include "graph/PrivateCopies.h"

#include "support/Bytes.h"

#include <boost/align/aligned_alloc.hpp>

#include <algorithm>
#include <new>

namespace ceria::detail {

PrivateCopies::PrivateCopies(const Reducer& reducer, const Type& type, std::size_t bytes, std::size_t copies)
    : reducer_(reducer), element_size_(type.size), elements_(bytes / type.size), copies_(copies) {
    // That also keeps two workers' copies off one cache line.
    const std::size_t alignment = std::max<std::size_t>(type.alignment, widest_alignment);
    stride_ = round_up(bytes, alignment);
    memory_.reset(static_cast<std::byte*>(boost::alignment::aligned_alloc(alignment, (stride_ + 1) * copies)));
    if (!memory_) throw std::bad_alloc();
    std::fill_n(&is_filled(0), copies, std::byte{0});
}

PrivateCopies::~PrivateCopies() {
    for (std::size_t copy = 0; copy < copies_; ++copy) {
        if (is_filled(copy) != std::byte{0}) reducer_.destroy(at(copy), elements_);
    }
}

void PrivateCopies::fill(std::size_t copy) {
    reducer_.fill(at(copy), elements_);
    take_as_filled(copy);
}

void PrivateCopies::fold_into(const Region& region) const {
    for (std::size_t copy = 0; copy < copies_; ++copy) {
        for (std::size_t row = 0; row < region.rows; ++row) {
            reducer_.fold(pointer_to(region.row(row).begin), at(copy) + row * region.width,
                          region.width / element_size_);
        }
    }
}

} // namespace ceria::detail

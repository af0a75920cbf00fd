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
    memory_.reset(static_cast<std::byte*>(
        boost::alignment::aligned_alloc(alignment, std::max<std::size_t>(stride_, 1) * copies)));
    if (!memory_) throw std::bad_alloc();
    for (auto room = static_cast<std::uint32_t>(copies); room-- > 0;) free_rooms_.push_back(room);
}

PrivateCopies::~PrivateCopies() {
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
        if (copies_[copy].state != State::empty) reducer_.destroy(at(copy), elements_);
    }
}

void PrivateCopies::fill(std::size_t copy) {
    std::unique_lock lock(mutex_);
    copies_[copy].room = free_rooms_.back();
    free_rooms_.pop_back();
    lock.unlock();
    reducer_.fill(at(copy), elements_);
    lock.lock();
    take_as_filled(copy);
}

void PrivateCopies::finish(std::size_t copy, const Region& region) {
    const std::lock_guard lock(mutex_);
    copies_[copy].state = State::finished;
    while (folded_ < copies_.size() && copies_[folded_].state == State::finished) fold_next(region);
}

void PrivateCopies::fold_into(const Region& region) {
    while (folded_ < copies_.size()) fold_next(region);
}

void PrivateCopies::fold_next(const Region& region) {
    Copy& copy = copies_[folded_];
    // If the operator throws, no other worker may try this copy again.
    copy.state = State::filled;
    for (std::size_t row = 0; row < region.rows; ++row)
        reducer_.fold(pointer_to(region.row(row).begin), at(folded_) + row * region.width,
                      region.width / element_size_);
    reducer_.destroy(at(folded_++), elements_);
    copy.state = State::empty;
    free_rooms_.push_back(copy.room);
}

} // namespace ceria::detail

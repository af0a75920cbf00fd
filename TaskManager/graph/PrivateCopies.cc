#include "graph/PrivateCopies.h"

#include "support/Bytes.h"

#include <ceria/Error.h>

#include <boost/align/aligned_alloc.hpp>

#include <algorithm>
#include <new>

namespace ceria::detail {

// The alignment also keeps two workers' copies off one cache line.
PrivateCopies::PrivateCopies(const Reducer& reducer, const Type& type, std::size_t bytes, std::size_t copies,
                             std::size_t at_once)
    : reducer_(reducer), element_size_(type.size), elements_(bytes / type.size),
      alignment_(std::max<std::size_t>(type.alignment, widest_alignment)), at_once_(at_once), copies_(copies) {
    if (!add_rooms(at_once)) throw std::bad_alloc();
    // A device writes the first copy with no call of `fill`.
    copies_.front().room = free_rooms_.back();
}

bool PrivateCopies::add_rooms(std::size_t count) {
    const std::size_t stride = round_up(std::max<std::size_t>(elements_ * element_size_, 1), alignment_);
    auto& memory = memory_.emplace_back();
    memory.reset(static_cast<std::byte*>(boost::alignment::aligned_alloc(alignment_, stride * count)));
    while (memory && count-- > 0) free_rooms_.push_back(memory.get() + count * stride);
    return memory != nullptr;
}

PrivateCopies::~PrivateCopies() {
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
        if (copies_[copy].state != State::empty) reducer_.destroy(at(copy), elements_);
    }
}

void PrivateCopies::fill(std::size_t copy) {
    std::unique_lock lock(mutex_);
    has_folded_.wait(lock, [&] { return copy < folded_ + at_once_ || has_stopped_; });
    if (free_rooms_.empty() && !add_rooms(1))
        throw OutOfMemory("the host has no room for a reduction's private copies");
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
    has_folded_.notify_all();
}

void PrivateCopies::stop_folding() {
    const std::lock_guard lock(mutex_);
    has_stopped_ = true;
    has_folded_.notify_all();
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

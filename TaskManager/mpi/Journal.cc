#include "mpi/Journal.h"

#include <mutex>

namespace ceria::mpi::detail {

void Journal::finish(Call call, Place place) {
    note(call);
    const std::lock_guard lock(lock_);
    latest_ = {latest_.calls + 1, digest_};
    is_waiting_ = call >= Call::scatter;
    if (entries_.size() < most_entries) entries_.push_back({digest_, call, place});
}

void Journal::note_agreement() {
    const std::lock_guard lock(lock_);
    entries_.clear();
    agreed_ = latest_.calls;
    is_waiting_ = false;
}

Journal::Progress Journal::progress() const {
    const std::lock_guard lock(lock_);
    return latest_;
}

bool Journal::is_between_waits() const {
    const std::lock_guard lock(lock_);
    return !is_waiting_ && !entries_.empty();
}

bool Journal::contradicts(Progress other) const {
    const std::lock_guard lock(lock_);
    if (other.calls <= agreed_) return false;
    // No rank leaves a wait before all have agreed.
    if (other.calls > latest_.calls) return is_waiting_;
    if (other.calls == latest_.calls) return other.digest != latest_.digest;
    const std::uint64_t index = other.calls - agreed_ - 1;
    return index < entries_.size() && other.digest != entries_[index].digest;
}

} // namespace ceria::mpi::detail

#include "gpu/Retirement.h"

#include "support/MemoryReserve.h"

#include <ceria/Error.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace ceria::detail {

void Retirement::begin(std::shared_ptr<Ticket> kernel) {
    kernel_ = std::move(kernel);
    began_ = Clock::now();
    is_on_ = true;
}

bool Retirement::try_to_end() {
    if (!has_kernel_ended()) return false;
    kernel_ = nullptr;
    device_.drain();
    const std::lock_guard lock(mutex_);
    blocks_.clear();
    is_on_ = false;
    return true;
}

/// A driver that cannot tell may yet be running it.
bool Retirement::has_kernel_ended() const {
    try {
        return kernel_->has_ended();
    } catch (const Error&) {
        return false;
    }
}

Clock::duration Retirement::pause() const {
    using std::chrono::milliseconds;
    return std::clamp<Clock::duration>((Clock::now() - began_) / 16, milliseconds(1), milliseconds(250));
}

void Retirement::dispose_of(std::unique_ptr<PinnedBlock> block) {
    const OnShortage shortage(OnShortage::persist);
    const std::lock_guard lock(mutex_);
    if (is_on_) blocks_.push_back(std::move(block));
}

} // namespace ceria::detail

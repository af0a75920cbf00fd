#pragma once

#include "gpu/Device.h"
#include "support/SpinLock.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace ceria::detail {

/// The time from a kernel's timeout until it ends, which may be never. Nothing of its device's may be waited for or
/// freed meanwhile. It belongs to the device's thread, but where noted.
class Retirement {
public:
    explicit Retirement(Device& device) : device_(device) {}

    /// `kernel` is the late one's ticket. Nothing is enqueued behind it.
    void begin(std::shared_ptr<Ticket> kernel);
    /// Ends it, if the kernel has ended. What that wrote is dropped. It calls the driver, but does not block.
    bool try_to_end();
    /// How long to leave between two tries. It grows, so that a kernel that never ends costs next to nothing.
    [[nodiscard]] Clock::duration pause() const;

    // Any thread may call these two.
    [[nodiscard]] bool is_on() const { return is_on_; }
    /// Frees the block now, or else when the retirement ends.
    void dispose_of(std::unique_ptr<PinnedBlock> block);

private:
    [[nodiscard]] bool has_kernel_ended() const;

    Device& device_;
    std::shared_ptr<Ticket> kernel_;
    Clock::time_point began_;
    std::atomic<bool> is_on_{false};
    std::mutex mutex_; ///< For `blocks_`, and for turning it off.
    std::vector<std::unique_ptr<PinnedBlock>> blocks_;
};

} // namespace ceria::detail

#pragma once

#include "gpu/Device.h"
#include "gpu/TaskList.h"
#include "graph/Region.h"

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace ceria::detail {

class GpuScheduler;

/// The program's arrays that may be pinned where they are, so that they need no staging. The first device that copies
/// one and can pin it does so. Thread-safe.
class AdoptedArrays : public std::enable_shared_from_this<AdoptedArrays> {
public:
    /// The bytes may be pinned until the result goes, which must be before they are freed. That may wait for a device.
    [[nodiscard]] std::shared_ptr<void> offer(const Region& bytes);

    /// Pins those that the list copies. For the scheduler's own thread.
    void pin_for(const TaskList& list, GpuScheduler& scheduler, Device& device);

    /// Call it before the devices go.
    void unpin_all();

private:
    struct Array {
        std::size_t bytes = 0;
        Places refused = 0;
        GpuScheduler* scheduler = nullptr;
        std::unique_ptr<PinnedBlock> pin = nullptr;
    };
    using Arrays = std::map<std::uintptr_t, Array>;

    void withdraw(std::uintptr_t begin);
    static void unpin(Arrays::value_type& entry);

    std::mutex mutex_;
    Arrays arrays_;                        ///< By first byte.
    std::atomic<std::size_t> unpinned_{0}; ///< How many of them.
};

} // namespace ceria::detail

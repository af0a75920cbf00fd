#pragma once

#include "api/DriverJobs.h"
#include "gpu/Device.h"
#include "gpu/DeviceSet.h"
#include "support/Process.h"

#include <cstddef>
#include <map>
#include <memory>
#include <memory_resource>
#include <mutex>

namespace ceria::detail {

/// The resource behind `TaskManager::pinned_memory`: one block of the first device for each allocation big enough to
/// be copied by itself. Smaller ones are packed with others anyway, so they are ordinary memory.
class PinnedMemory final : public std::pmr::memory_resource {
public:
    PinnedMemory(DeviceSet& devices, DriverJobs& jobs) : devices_(devices), jobs_(jobs) {}

    /// Whether a block of the device's has yet to be freed. Without one, freeing needs no device.
    [[nodiscard]] bool is_in_use() {
        const std::lock_guard lock(mutex_);
        return !blocks_.empty();
    }

private:
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    DeviceSet& devices_;
    DriverJobs& jobs_;
    Birthplace process_;
    std::mutex mutex_;
    std::map<void*, std::unique_ptr<PinnedBlock>> blocks_;
};

} // namespace ceria::detail

#pragma once

#include "gpu/AdoptedArrays.h"
#include "gpu/CopyCrew.h"
#include "gpu/Device.h"
#include "gpu/DeviceChoice.h"
#include "gpu/GpuScheduler.h"
#include "memory/Budget.h"
#include "program/KernelSource.h"

#include <ceria/Config.h>
#include <ceria/Stats.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace ceria::detail {

class Tracer;

/// The result of a slow step that succeeds once. Callers that come meanwhile wait for it. If it throws, the cause may
/// pass, so the next caller tries again.
template <class T>
class Once {
public:
    template <class Make>
    T& get(Make make) {
        const std::lock_guard lock(mutex_);
        if (!value_) value_.emplace(make());
        return *value_;
    }

private:
    std::mutex mutex_;
    std::optional<T> value_;
};

/// A manager's devices and their programs. Each is found, opened or built by the first call that needs it, which
/// blocks. Thread-safe.
class DeviceSet {
public:
    /// `tracer` may be null.
    DeviceSet(std::unique_ptr<Backend> backend, const Config& config, CopyCrew& crew, GpuScheduler::Listener& listener,
              Tracer* tracer);

    DeviceSet(const DeviceSet&) = delete;
    DeviceSet& operator=(const DeviceSet&) = delete;
    ~DeviceSet();

    /// Joins the devices' threads.
    void stop();

    /// Throws `UsageError` if `Config::devices` names a device that is not there.
    const std::vector<DeviceInfo>& find();

    // These take the index of a device that has been found.
    /// Opens one of its back ends. With none named, any that is open will do, and else it is the one that `prefer`
    /// names.
    const DeviceLimits& open(std::size_t device, std::optional<Api> api = std::nullopt);
    /// Sources are told apart by their address.
    const Program& build(std::size_t device, const KernelSource& source);
    /// Notes a back end that the program has a command for.
    void prefer(Api api) {
        if (is_preferred(api, preferred_)) preferred_ = api;
    }
    AdoptedArrays& adopted_arrays() { return *adopted_; }

    /// Whether `find` has returned, so that it will not block.
    [[nodiscard]] bool has_found() const { return has_found_.load(std::memory_order_acquire); }
    [[nodiscard]] std::size_t count() const { return member_count_.load(std::memory_order_relaxed); }
    [[nodiscard]] const ByApi<bool>& apis(std::size_t device) const { return members_[device]->apis; }
    /// Those of the back end that was opened first. Null unless it is open.
    [[nodiscard]] const DeviceLimits* limits(std::size_t device) const { return members_[device]->open_limits; }
    /// The most bytes that a task can have there. There is no limit until it is open, or if it works in place.
    [[nodiscard]] std::uint64_t budget(std::size_t device) const { return members_[device]->budget; }
    [[nodiscard]] bool is_retired(std::size_t device) const;
    // These need it open.
    /// Frees and makes arenas. If it throws, none of the new ones is left.
    void grow(const Growth& growth);
    /// As `GpuScheduler::merge`.
    void merge(std::size_t device, std::span<const Kernel* const> kernels = {});
    Device& device(std::size_t device) { return *members_[device]->device; }
    GpuScheduler& scheduler(std::size_t device) { return *members_[device]->scheduler; }

    /// Adds the counts of programs, and the devices that Core has not heard of.
    void complete_stats(Stats& stats, std::size_t first_device_row) const;

private:
    /// In the order in which they must be made. They go in reverse.
    struct Member {
        std::unique_ptr<Device> device;
        ByApi<bool> apis;
        std::mutex opening;
        ByApi<std::optional<DeviceLimits>> limits; ///< Of each back end that is open. Under `opening`.
        std::mutex programs_mutex;
        std::map<const KernelSource*, Once<Program>> programs;
        std::unique_ptr<GpuScheduler> scheduler;
        std::atomic<const DeviceLimits*> open_limits{nullptr};
        std::atomic<std::uint64_t> budget{UINT64_MAX};
        std::atomic<std::uint64_t> programs_built{0};
        std::atomic<std::uint64_t> cache_hits{0};
    };

    std::unique_ptr<Backend> backend_;
    std::string choice_;
    std::uint64_t device_memory_;
    GpuScheduler::Options options_;
    CopyCrew& crew_;
    GpuScheduler::Listener& listener_;
    Tracer* tracer_;
    std::atomic<Api> preferred_{Api::opencl};
    std::shared_ptr<AdoptedArrays> adopted_ = std::make_shared<AdoptedArrays>();
    Once<std::vector<DeviceInfo>> found_;
    std::vector<std::unique_ptr<Member>> members_;
    std::atomic<bool> has_found_{false};
    std::atomic<std::size_t> member_count_{0}; ///< Set once `members_` is final.
};

} // namespace ceria::detail

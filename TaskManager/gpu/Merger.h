#pragma once

#include "gpu/Device.h"

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace ceria::detail {

/// Where a kernel is in a merged module.
struct Seat {
    MergedModule* module = nullptr;
    std::uint16_t index = 0;
};

/// By the id of the kernel's part.
using Seats = std::unordered_map<std::uint64_t, Seat>;

/// Decides which of a device's kernels are merged and when, and owns the modules. Thread-safe.
///
/// A module is built again when it is to take more kernels. Each build waits until twice as many launches have missed
/// it as the one before did, so their number grows only with the logarithm of a program's launches.
class Merger {
public:
    explicit Merger(Device& device) : device_(device) {}

    /// Notes that a launch of each of these kernels was made by itself. Returns true if `build` should now be called.
    bool note_missed(std::span<const Kernel* const> kernels);
    /// Has the next `build` take these kernels, if they have parts.
    void add(std::span<const Kernel* const> kernels);
    /// Blocks. A kernel that cannot be built into a module stays out of all, which costs only time.
    void build();

    /// It changes whenever `seats` does.
    [[nodiscard]] std::uint64_t version() const { return version_.load(std::memory_order_acquire); }
    [[nodiscard]] std::shared_ptr<const Seats> seats() const;

private:
    using Parts = std::vector<const MergePart*>;
    /// What the kernels of one module have in common: the back end, the target, and whether they are heavy.
    using Family = std::tuple<Api, std::string, bool>;

    void add_locked(std::span<const Kernel* const> kernels);
    void extend(const Family& family, Parts newcomers, Seats& seats);
    bool try_to_seat(Api api, Parts parts, Seats& seats);

    Device& device_;
    std::atomic<std::uint64_t> version_{0};

    mutable std::mutex mutex_;
    std::shared_ptr<const Seats> seats_ = std::make_shared<Seats>();
    std::unordered_set<std::uint64_t> known_; ///< The parts that a build has taken or is to take.
    std::map<Family, Parts> wanted_;
    std::uint64_t missed_ = 0;
    std::uint64_t patience_ = 4;

    std::mutex building_;
    std::map<Family, Parts> open_; ///< The members of each family's newest module.
    /// All are kept, since lists in flight may still use the older ones.
    std::vector<std::unique_ptr<MergedModule>> modules_;
};

} // namespace ceria::detail

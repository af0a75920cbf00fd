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
    /// Notes that the driver did a fill which a kernel of that back end could have. Returns true if `build` should now
    /// be called.
    bool note_missed_fill(Api api);
    /// Blocks. A kernel that cannot be built into a module stays out of all, which costs only time.
    void build();

    /// It changes whenever `seats` does.
    [[nodiscard]] std::uint64_t version() const { return version_.load(std::memory_order_acquire); }
    [[nodiscard]] std::shared_ptr<const Seats> seats() const;
    /// The kernel that fills. Null until a build has followed a missed fill.
    [[nodiscard]] Kernel* filler(Api api) const { return fillers_[api].load(std::memory_order_acquire); }

private:
    using Parts = std::vector<const MergePart*>;
    /// What the kernels of one module have in common: the back end, the target, and whether they are heavy.
    using Family = std::tuple<Api, std::string, bool>;

    bool runs_out_of_patience(std::size_t missed);
    void add_locked(std::span<const Kernel* const> kernels);
    Kernel* build_filler(Api api);
    void extend(const Family& family, Parts newcomers, Seats& seats);
    bool try_to_seat(Api api, Parts parts, Seats& seats);

    Device& device_;
    std::atomic<std::uint64_t> version_{0};
    ByApi<std::atomic<Kernel*>> fillers_;

    mutable std::mutex mutex_;
    std::shared_ptr<const Seats> seats_ = std::make_shared<Seats>();
    std::unordered_set<std::uint64_t> known_; ///< The parts that a build has taken or is to take.
    std::map<Family, Parts> wanted_;
    ByApi<bool> wants_filler_;
    ByApi<bool> has_tried_filler_;
    std::uint64_t missed_ = 0;
    std::uint64_t patience_ = 4;

    std::mutex building_;
    ByApi<Program> fill_programs_;
    std::map<Family, Parts> open_; ///< The members of each family's newest module.
    /// All are kept, since lists in flight may still use the older ones.
    std::vector<std::unique_ptr<MergedModule>> modules_;
};

} // namespace ceria::detail

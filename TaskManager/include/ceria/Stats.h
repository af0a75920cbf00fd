#pragma once

#include <ceria/Where.h>

#include <cstdint>
#include <string>
#include <vector>

namespace ceria {

/// Totals since the manager was made. They include every task whose end has been seen.
struct Counters {
    std::uint64_t tasks = 0;            ///< For the manager, tasks ended in any way; for a worker, tasks it ran.
    std::uint64_t lists = 0;            ///< Task lists that devices have completed.
    std::uint64_t launches = 0;         ///< Kernel launches. Fused tasks share one.
    std::uint64_t copies = 0;           ///< Commands that move or fill data, of every kind. Packed ranges share one.
    std::uint64_t bytes_uploaded = 0;   ///< Bytes of ranges copied to a device, without padding or tables.
    std::uint64_t bytes_downloaded = 0; ///< Bytes of ranges copied back.
    std::uint64_t bytes_copied = 0;     ///< Bytes of ranges moved within a device, or between two with no host.
    std::uint64_t programs_built = 0;   ///< Programs compiled: one for each source, options and device.
    std::uint64_t cache_hits = 0;       ///< Programs loaded from the disk cache instead.
    std::uint64_t evictions = 0;        ///< Device copies dropped to make room.
};

/// One worker's share of the totals.
struct WorkerStats : Counters {
    Where where;      ///< `cpu(i)`, `gpu(i)`, or `IO_ANY` for the I/O workers together.
    std::string name; ///< For a device, its `DeviceInfo::name`.

    // For a device, at this moment.
    std::uint64_t in_flight = 0;     ///< Tasks in the lists that it has been sent and has not completed.
    std::uint64_t memory_in_use = 0; ///< Bytes of its memory that hold ranges.
    std::uint64_t memory_held = 0;   ///< Bytes that Ceria has taken from the driver for ranges.
};

/// What `TaskManager::stats` returns: the manager's totals, and each worker's.
struct Stats : Counters {
    std::uint64_t failures = 0; ///< Those among its `tasks` that failed, or were skipped or cancelled.
    /// Spawned tasks that have not ended, at this moment. Children do not count, and a replay may count as one. A
    /// pending view, prefetch or `then` counts too.
    std::uint64_t unfinished = 0;
    /// The CPU workers, the I/O workers, then the devices if the manager has looked for them.
    std::vector<WorkerStats> workers;
};

} // namespace ceria

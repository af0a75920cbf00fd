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
};

/// What `TaskManager::stats` returns: the manager's totals, and each worker's.
struct Stats : Counters {
    /// The CPU workers, the I/O workers, then the devices if the manager has looked for them.
    std::vector<WorkerStats> workers;
};

} // namespace ceria

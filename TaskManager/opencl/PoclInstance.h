#pragma once

#include <cstddef>
#include <mutex>
#include <set>

namespace ceria::detail {

/// A number that no other open PoCL device of the process has: the lowest that is free.
///
/// PoCL 3.1 and 5.0 count the users of compiled kernels in one table for the process. They abort when the same kernel
/// runs on two devices at once, fused on one and alone on the other. The number keeps each device's programs distinct.
class PoclInstance {
public:
    PoclInstance() {
        const std::lock_guard lock(table().mutex);
        while (!table().taken.insert(number_).second) ++number_;
    }
    PoclInstance(const PoclInstance&) = delete;
    PoclInstance& operator=(const PoclInstance&) = delete;
    ~PoclInstance() {
        const std::lock_guard lock(table().mutex);
        table().taken.erase(number_);
    }

    [[nodiscard]] std::size_t number() const { return number_; }

private:
    struct Table {
        std::mutex mutex;
        std::set<std::size_t> taken;
    };

    /// Never destroyed, since a static manager may outlive it.
    static Table& table() {
        static auto* const table = new Table;
        return *table;
    }

    std::size_t number_ = 0;
};

} // namespace ceria::detail

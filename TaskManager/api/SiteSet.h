#pragma once

#include <mutex>
#include <set>
#include <string_view>
#include <utility>

namespace ceria::detail {

/// Places in the program's source, so that a warning about one is given once. Thread-safe.
class SiteSet {
public:
    /// Returns whether it is new. `file` outlives the set.
    bool add(std::string_view file, int line) {
        const std::lock_guard lock(mutex_);
        return sites_.emplace(line, file).second;
    }

private:
    std::mutex mutex_;
    std::set<std::pair<int, std::string_view>> sites_;
};

} // namespace ceria::detail

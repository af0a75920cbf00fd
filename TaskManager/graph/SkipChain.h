#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace ceria::detail {

struct Failure;

/// Which of the tasks that one cause has skipped led to which. The cause keeps it, since the record of a task in the
/// middle may go long before those on either side.
class SkipChain {
public:
    using Id = std::uint64_t;

    /// `before` has those whose marks it met or that it waited for.
    Id add(const std::shared_ptr<Failure>& failure, std::vector<Id> before);
    /// Counts that one as seen, and all that led to it.
    void see_up_to(Id last);

private:
    struct Link {
        std::weak_ptr<Failure> failure;
        std::vector<Id> before;
    };

    void prune();

    std::map<Id, Link> links_;
    Id last_ = 0;
    std::size_t prune_at_ = 64;
};

} // namespace ceria::detail

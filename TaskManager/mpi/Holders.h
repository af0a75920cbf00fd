#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace ceria::mpi::detail {

/// The ranks besides its owner that have a valid copy of a range, in the order in which they got it.
///
/// With the owner they form a binary tree: the owner sends it to the first two, the first to the next two, and so on. A
/// rank's sends share its link, so in a tree with more branches each copy would arrive later.
class Holders {
public:
    [[nodiscard]] bool has(int rank) const {
        return rank <= highest_ && std::ranges::find(ranks_, rank) != ranks_.end();
    }

    /// The holder that sends it to the next reader, or nothing for the owner.
    [[nodiscard]] std::optional<int> next_source() const {
        const std::size_t parent = ranks_.size() / 2;
        return parent == 0 ? std::nullopt : std::optional(ranks_[parent - 1]);
    }

    void add(int rank) {
        ranks_.push_back(rank);
        highest_ = std::max(highest_, rank);
    }
    void clear() {
        ranks_.clear();
        highest_ = -1;
    }

private:
    std::vector<int> ranks_;
    int highest_ = -1; ///< Readers mostly come in the order of their ranks, and then need no search.
};

} // namespace ceria::mpi::detail

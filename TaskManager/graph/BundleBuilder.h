#pragma once

#include "graph/Bundle.h"
#include "graph/LentParts.h"
#include "graph/TileOrder.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace ceria::detail {

/// Whether a prepared task is nothing but a launch or a call that may be captured, with its packs and folds, or one
/// call of a CPU function, on ranges.
bool may_be_bundled(const Task& task);

/// Whether it names lent memory with gaps.
bool has_lent_tiles(const Task& task);

/// A run of bytes that some task names.
struct Span {
    std::uintptr_t begin;
    std::uintptr_t end;
    BufferState* buffer;
    bool writes;
};

/// In address order. Those of one Buffer that overlap become one, which is written if any of them is.
std::vector<Span> joined(std::vector<Span> spans);

class BundleBuilder {
public:
    using Buffers = std::set<const BufferState*>;

    /// Whether it ends a bundle where a longer one would be slower.
    enum class Length : std::uint8_t { best, any };

    /// `tiled` has the Buffers of which any task that is added names a range with gaps. Null stands for all lent
    /// memory.
    explicit BundleBuilder(const Buffers& tiled, Length length = Length::best) : tiled_(&tiled), length_(length) {}

    /// Takes a task that `may_be_bundled`. Returns false, having changed nothing, if it should start another bundle.
    bool add(const std::shared_ptr<const Task>& task);
    [[nodiscard]] std::size_t size() const { return members_.size(); }
    /// Leaves the builder empty. Returns null if the members' ranges are so scattered that a bundle would gain nothing.
    std::shared_ptr<Bundle> finish();

private:
    /// Bytes that each member names wholly or not at all. A level here is the least that may follow.
    struct Piece {
        std::uintptr_t end = 0;
        BufferState* buffer = nullptr;
        bool reads = false; ///< The value from before the bundle.
        bool writes = false;
        bool is_tied_to_next = false;
        std::uint32_t after_writer = 0;
        std::uint32_t after_readers = 0;
        // The steps that the next may have to follow.
        std::optional<Bundle::StepId> writer = {};
        std::vector<Bundle::StepId> readers = {};
    };
    using Pieces = std::map<std::uintptr_t, Piece>;

    [[nodiscard]] bool suits(const Task& task) const;
    [[nodiscard]] bool is_full() const;
    [[nodiscard]] bool is_ordering_costly(std::size_t times = 1) const;
    void drop_edges();
    /// Orders a step after the users of its ranges, and makes it one of them.
    void link(Bundle::Step& step, Bundle::StepId id, std::span<const Access* const> ranges);
    void follow_users(Bundle::Step& step, const Access& access);
    void become_user(const Bundle::Step& step, Bundle::StepId id, const Access& access);
    [[nodiscard]] bool is_tiled(const Access& access) const { return tiled_->contains(access.buffer()) && !host_plan_; }
    void close_folds_before(const Task& task);
    void close_fold(std::uint32_t fold);
    void join_folds(const Task& task, std::uint32_t level);
    void take_bytes_of(const Access& access);
    void lay_out_pieces(Bundle& bundle) const;
    [[nodiscard]] bool lay_out_lent_tiles(Bundle& bundle) const;
    void cut_at(std::uintptr_t address);
    void cover(const Access& access);
    template <class Visit>
    void for_each_piece(const Access& access, Visit visit);

    const Buffers* tiled_;
    Length length_;
    TileOrder tile_order_;       ///< Of the ranges in those Buffers, which have no pieces until the end.
    std::vector<Span> in_tiled_; ///< Those ranges, with their gaps.
    LentParts lent_parts_;       ///< It takes the place of `in_tiled_` for lent memory.
    std::size_t scratch_bytes_ = 0;
    std::vector<Bundle::Member> members_;
    std::vector<Bundle::Fold> folds_;
    std::map<std::uintptr_t, std::uint32_t> open_folds_; ///< Those that may take more copies, by their first byte.
    std::size_t private_bytes_ = 0;
    std::vector<std::shared_ptr<const Task>> kernel_tasks_;
    Pieces pieces_;
    std::uint64_t lent_bytes_ = 0;
    std::optional<HostPlan> host_plan_;
    bool has_edges_ = true;
    std::size_t effort_ = 0; ///< How many pieces the members have visited, and how many readers cuts have copied.
};

BundleBuilder::Buffers tiled_buffers_of(std::span<const std::shared_ptr<const Task>> tasks);

} // namespace ceria::detail

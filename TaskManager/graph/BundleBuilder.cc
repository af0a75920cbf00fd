#include "graph/BundleBuilder.h"

#include "graph/Group.h"
#include "graph/RunMap.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t most_members = 16384;
/// A member on the whole of an array visits each of its pieces.
constexpr std::size_t most_pieces = 2048;
/// CPU tasks gain from a long bundle, since it ends as one. It is cut short where ordering them gets costly.
constexpr std::size_t most_host_members = std::size_t{1} << 20U;
constexpr std::size_t most_host_parts = 4096;
constexpr std::size_t effort_for_a_member = 64;
/// A bundle's uploads all come before its launches. Bundles that bring in new memory stay this small, so that one's
/// copies overlap the next one's kernels.
constexpr std::uint64_t full_lent_bytes = 4 * MiB;
/// No device wants more of a range, so neighbours this far apart can share a copy.
constexpr std::size_t any_alignment = 512;

/// All its members' scratch memory and stand-ins are there at once.
constexpr std::size_t most_scratch_bytes = 32 * MiB;
/// A halo that no one write covers is looked at by every later step beside it. So a bundle ends once ordering has cost
/// this many times what makes it drop its edges.
constexpr std::size_t most_effort_for_tiles = 8;

/// Areas have room for the gaps in lent tiles, where tasks by themselves would get packed copies. A bundle is not worth
/// more gaps than this many times its bytes, and `full_lent_bytes` on top.
constexpr std::uint64_t most_gaps_a_lent_byte = 3;

/// Each replay uploads the private copies of its reductions, filled with their identities.
constexpr std::size_t most_private_bytes = MiB;

std::size_t private_bytes_of(const Task& task) {
    std::size_t bytes = 0;
    for (const Access& access : task.accesses) bytes += access.is_reduction() ? access.bytes : 0;
    return bytes;
}

/// Visits each reduction of a task that a device can fold, with the kernel that does so.
template <class Visit>
void for_each_reduction(const Task& task, Visit visit) {
    std::size_t next = 0;
    for (const Access& access : task.accesses) {
        if (access.is_reduction()) visit(access, task.extras->folding.kernels[next++]);
    }
}

/// Whether some device could run it inside a replay.
bool has_replayable_entry(const KernelEntry* entry) {
    while (entry != nullptr && entry->source == nullptr && !entry->native->is_capturable) entry = entry->other;
    return entry != nullptr;
}

} // namespace

bool may_be_bundled(const Task& task) {
    if (task.is_empty || task.has_deadline || !task.waits().empty() ||
        (task.group != nullptr && task.group->is_limited()))
        return false;
    if (task.function == nullptr ? !has_replayable_entry(task.kernel) : !task.needs_any_one_cpu()) return false;
    if (!task.has_extras) return true;
    if (task.function != nullptr)
        return !task.is_indexed() && task.extras->only_describes() &&
               std::ranges::none_of(task.accesses, &Access::has_gaps);
    if (task.has_reductions() && (task.extras->folding.kernels.empty() || private_bytes_of(task) > most_private_bytes))
        return false;
    const auto reduces_to_tile = [](const Access& access) { return access.has_gaps() && access.mode == Mode::reduce; };
    return task.extras->has_no_settings() && std::ranges::none_of(task.accesses, reduces_to_tile) &&
           Scratch::bytes_for(task.arguments()) <= most_scratch_bytes;
}

bool has_lent_tiles(const Task& task) {
    return std::ranges::any_of(task.accesses,
                               [](const Access& access) { return access.has_gaps() && access.buffer() == nullptr; });
}

BundleBuilder::Buffers tiled_buffers_of(std::span<const std::shared_ptr<const Task>> tasks) {
    BundleBuilder::Buffers tiled;
    for (const std::shared_ptr<const Task>& task : tasks) {
        for (const Access& access : task->accesses) {
            if (access.has_gaps() && may_be_bundled(*task)) tiled.insert(access.buffer());
        }
    }
    return tiled;
}

std::vector<Span> joined(std::vector<Span> spans) {
    std::ranges::sort(spans, {}, &Span::begin);
    std::vector<Span> all;
    for (const Span& span : spans) {
        if (all.empty() || all.back().end <= span.begin || all.back().buffer != span.buffer) all.push_back(span);
        all.back().end = std::max(all.back().end, span.end);
        all.back().writes = all.back().writes || span.writes;
    }
    return all;
}

bool BundleBuilder::suits(const Task& task) const {
    if (members_.empty()) return true;
    const Task& first = *members_.front().task;
    const bool is_alike = host_plan_ ? task.function != nullptr : task.function == nullptr && task.where == first.where;
    if (!is_alike || task.group != first.group) return false;
    const bool is_bounded = length_ == Length::best;
    if (is_bounded && (is_full() || private_bytes_ + private_bytes_of(task) > most_private_bytes ||
                       scratch_bytes_ + Scratch::bytes_for(task.arguments()) > most_scratch_bytes))
        return false;
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        if (is_tiled(access)) {
            if (is_bounded && access.buffer() == nullptr && lent_parts_.bytes() >= full_lent_bytes &&
                !lent_parts_.has(access.region()))
                return false;
            continue;
        }
        std::size_t known = 0;
        for (auto piece = pieces_.lower_bound(access.end());
             piece != pieces_.begin() && (--piece)->second.end > access.begin();) {
            // One of the two is a mistake, which is for its own `spawn` to report.
            if (piece->second.buffer != access.buffer()) return false;
            known += std::min(piece->second.end, access.end()) - std::max(piece->first, access.begin());
        }
        if (is_bounded && !host_plan_ && known != access.bytes && access.buffer() == nullptr &&
            lent_bytes_ >= full_lent_bytes)
            return false;
    }
    return true;
}

bool BundleBuilder::is_full() const {
    if (host_plan_) return members_.size() == most_host_members || is_ordering_costly();
    return members_.size() == most_members || pieces_.size() >= most_pieces ||
           ((!in_tiled_.empty() || !lent_parts_.is_empty()) && is_ordering_costly(most_effort_for_tiles));
}

bool BundleBuilder::is_ordering_costly(std::size_t times) const {
    return effort_ > times * (most_pieces + effort_for_a_member * members_.size());
}

void BundleBuilder::cut_at(std::uintptr_t address) {
    if (Piece* const left = cut_run_at(pieces_, address)) {
        effort_ += left->readers.size();
        left->is_tied_to_next = true;
    }
}

void BundleBuilder::cover(const Access& access) {
    cut_at(access.begin());
    cut_at(access.end());
    for (std::uintptr_t at = access.begin(); at < access.end();) {
        auto piece = pieces_.lower_bound(at);
        if (piece == pieces_.end() || piece->first != at) {
            const std::uintptr_t end = piece == pieces_.end() ? access.end() : std::min(piece->first, access.end());
            piece = pieces_.emplace_hint(piece, at, Piece{end, access.buffer(), access.reads});
            if (access.buffer() == nullptr) lent_bytes_ += end - at;
        }
        at = piece->second.end;
        if (at < access.end()) piece->second.is_tied_to_next = true;
    }
}

void BundleBuilder::take_bytes_of(const Access& access) {
    if (!is_tiled(access)) return cover(access);
    if (access.buffer() == nullptr) return lent_parts_.add(access);
    in_tiled_.push_back({access.begin(), access.end(), access.buffer(), access.writes});
}

template <class Visit>
void BundleBuilder::for_each_piece(const Access& access, Visit visit) {
    for (auto piece = pieces_.find(access.begin()); piece != pieces_.end() && piece->first < access.end(); ++piece)
        visit(piece->second);
}

void BundleBuilder::follow_users(Bundle::Step& step, const Access& access) {
    std::vector<Bundle::StepId>& earlier = step.earlier;
    if (is_tiled(access)) {
        return tile_order_.for_each_before(access.region(), access.writes, [&](const TileOrder::Use& use) {
            ++effort_;
            step.level = std::max(step.level, use.level + 1);
            if (has_edges_) earlier.push_back(use.step);
        });
    }
    for_each_piece(access, [&](const Piece& piece) {
        step.level = std::max({step.level, piece.after_writer, access.writes ? piece.after_readers : 0});
        if (has_edges_ && piece.writer) earlier.push_back(*piece.writer);
        if (access.writes) earlier.insert(earlier.end(), piece.readers.begin(), piece.readers.end());
    });
}

void BundleBuilder::become_user(const Bundle::Step& step, Bundle::StepId id, const Access& access) {
    const bool writes = access.writes;
    if (is_tiled(access)) return tile_order_.add({access.region(), id, step.level}, writes);
    for_each_piece(access, [&](Piece& piece) {
        ++effort_;
        std::uint32_t& after = writes ? piece.after_writer : piece.after_readers;
        after = std::max(after, step.level + 1);
        if (writes) {
            piece.writes = true;
            piece.writer = id;
            piece.readers.clear();
        } else if (has_edges_) {
            piece.readers.push_back(id);
        }
    });
}

void BundleBuilder::link(Bundle::Step& step, Bundle::StepId id, std::span<const Access* const> ranges) {
    for (const Access* access : ranges) follow_users(step, *access);
    for (const Access* access : ranges) become_user(step, id, *access);
    std::vector<Bundle::StepId>& earlier = step.earlier;
    std::ranges::sort(earlier);
    earlier.erase(std::unique(earlier.begin(), earlier.end()), earlier.end());
}

bool BundleBuilder::add(const std::shared_ptr<const Task>& task) {
    if (!suits(*task)) return false;
    if (task->function != nullptr && !host_plan_) host_plan_.emplace();
    boost::container::small_vector<const Access*, inline_accesses> ranges;
    // Those that it reads go first, so that an output which overlaps one does not hide that the old value is needed.
    for (const bool reads : {true, false}) {
        for (const Access& access : task->accesses) {
            if (!access.is_ordered() || access.reads != reads) continue;
            take_bytes_of(access);
            if (access.mode != Mode::reduce) ranges.push_back(&access);
        }
    }
    scratch_bytes_ += Scratch::bytes_for(task->arguments());
    close_folds_before(*task);
    Bundle::Member member{{}, task.get()};
    link(member, static_cast<Bundle::StepId>(members_.size()), {ranges.data(), ranges.size()});
    if (task->function != nullptr) {
        host_plan_->add(*task, std::exchange(member.earlier, {}));
    } else {
        kernel_tasks_.push_back(task);
        join_folds(*task, member.level);
        if (has_edges_ && is_ordering_costly()) drop_edges();
    }
    members_.push_back(std::move(member));
    return true;
}

void BundleBuilder::drop_edges() {
    has_edges_ = false;
    for (auto& [begin, piece] : pieces_) piece.readers = {};
}

/// Closes those whose bytes the task names, unless it can join them.
void BundleBuilder::close_folds_before(const Task& task) {
    const auto close_meeting = [&](const Access& access, const KernelEntry* kernel) {
        for (auto open = open_folds_.lower_bound(access.end()); open != open_folds_.begin();) {
            const Bundle::Fold& fold = folds_[(--open)->second];
            if (fold.target().end() <= access.begin()) break;
            if (fold.kernel == kernel && fold.target().region() == access.region()) break;
            close_fold(open->second);
            open = open_folds_.erase(open);
        }
    };
    for (const Access& access : task.accesses) {
        if (access.is_ordered() && access.mode != Mode::reduce) close_meeting(access, nullptr);
    }
    for_each_reduction(task, close_meeting);
}

void BundleBuilder::close_fold(std::uint32_t fold) {
    link(folds_[fold], Bundle::first_fold + fold, std::array{&folds_[fold].target()});
}

void BundleBuilder::join_folds(const Task& task, std::uint32_t level) {
    const auto member = static_cast<std::uint32_t>(members_.size());
    private_bytes_ += private_bytes_of(task);
    for_each_reduction(task, [&](const Access& access, const KernelEntry* kernel) {
        const auto [open, is_new] = open_folds_.try_emplace(access.begin(), folds_.size());
        if (is_new) folds_.push_back({{}, kernel});
        Bundle::Fold& fold = folds_[open->second];
        fold.level = std::max(fold.level, level + 1);
        fold.earlier.push_back(member);
        fold.copies.push_back({member, &access});
    });
}

void BundleBuilder::lay_out_pieces(Bundle& bundle) const {
    const Piece* last = nullptr;
    for (const auto& [begin, piece] : pieces_) {
        const bool touches = last != nullptr && last->end == begin && last->buffer == piece.buffer;
        const bool joins = touches && (host_plan_ || last->is_tied_to_next ||
                                       (begin - bundle.areas.back().region.begin) % any_alignment == 0);
        if (!joins) bundle.areas.push_back({{begin, 0}, bundle.parts.size(), 0});
        const Mode mode = mode_of_part(piece.reads, piece.writes);
        if (!joins || bundle.parts.back().mode != mode) bundle.parts.push_back(part_of({begin, 0}, mode, piece.buffer));
        bundle.parts.back().count += piece.end - begin;
        bundle.areas.back().region.width += piece.end - begin;
        bundle.areas.back().end_part = bundle.parts.size();
        last = &piece;
    }
}

/// Adds their areas among those of the pieces. Returns false if they are too scattered, or have a Buffer in their gaps.
bool BundleBuilder::lay_out_lent_tiles(Bundle& bundle) const {
    if (lent_parts_.is_empty()) return true;
    std::vector<LentParts::Area> all = lent_parts_.areas(any_alignment);
    std::uint64_t spanned = 0;
    for (const LentParts::Area& area : all) spanned += area.region.width;
    const bool is_sparse =
        spanned - lent_parts_.bytes() > most_gaps_a_lent_byte * lent_parts_.bytes() + full_lent_bytes;
    if (is_sparse && length_ == Length::best) return false;

    for (const Bundle::Area& area : std::exchange(bundle.areas, {})) {
        const auto parts = std::span(bundle.parts).subspan(area.first_part, area.end_part - area.first_part);
        all.push_back({area.region, {parts.begin(), parts.end()}});
    }
    std::ranges::sort(all, {}, [](const LentParts::Area& area) { return area.region.begin; });
    bundle.parts.clear();
    for (const auto& [region, parts] : all) {
        if (!bundle.areas.empty() && bundle.areas.back().region.end() > region.begin) return false;
        const auto are_apart = [](const Argument& a, const Argument& b) {
            return region_of_part(a).end() != address_of(b.data);
        };
        const bool has_gaps = std::ranges::any_of(parts, [](const Argument& part) { return part.grid.ld != 0; }) ||
                              std::ranges::adjacent_find(parts, are_apart) != parts.end();
        bundle.areas.push_back({region, bundle.parts.size(), bundle.parts.size() + parts.size(), has_gaps});
        bundle.parts.insert(bundle.parts.end(), parts.begin(), parts.end());
    }
    return length_ == Length::any || bundle.parts.size() <= 2 * most_pieces;
}

std::shared_ptr<Bundle> BundleBuilder::finish() {
    for (const auto& [begin, fold] : open_folds_) close_fold(fold);
    for (const Span& span : joined(std::move(in_tiled_)))
        pieces_.try_emplace(span.begin, Piece{span.end, span.buffer, true, span.writes});
    auto bundle = std::make_shared<Bundle>();
    lay_out_pieces(*bundle);
    const bool is_compact = host_plan_ ? bundle->parts.size() <= most_host_parts : lay_out_lent_tiles(*bundle);
    std::set<const KernelEntry*> kernels;
    for (const Bundle::Member& member : members_) {
        if (!host_plan_ && kernels.insert(member.task->kernel).second)
            bundle->one_of_each_command.push_back(member.task);
        if (member.task->has_extras && member.task->extras->packer != nullptr)
            bundle->packer = member.task->extras->packer;
    }
    bundle->is_chain = members_.back().level + 1 == members_.size();
    bundle->has_edges = has_edges_;
    bundle->description =
        fmt::format("the replay of {} and {} more", describe(*members_.front().task), members_.size() - 1);
    bundle->members = std::move(members_);
    bundle->folds = std::move(folds_);
    bundle->kernel_tasks = std::move(kernel_tasks_);
    if (host_plan_) host_plan_->finish();
    bundle->host_plan = std::move(host_plan_);
    *this = BundleBuilder(*tiled_, length_);
    return is_compact ? bundle : nullptr;
}

} // namespace ceria::detail

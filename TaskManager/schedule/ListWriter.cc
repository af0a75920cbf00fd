#include "schedule/ListWriter.h"

#include "check/Inspection.h"

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

/// A stage's commands cost about 20 µs, and the bus needs four times that for this much.
constexpr std::uint64_t full_stage_bytes = 4 * MiB;
/// These bound how long a task's end waits for the others of its list.
constexpr std::uint64_t longest_list_bytes = 32 * MiB;
constexpr std::size_t full_list_tasks = 1024;
constexpr float native_list_seconds = 300e-6F;

std::span<const std::byte> identity_of(const Access& access) {
    return {static_cast<const std::byte*>(access.particulars->reducer->identity()), access.type->size};
}

/// Under `Config::check`, the host bytes that stand in for a range. The task has nothing to do with the Directory then.
std::span<std::byte> shadow_of(const Task& task, const Binding::Range& range) {
    return task.inspection() == nullptr ? std::span<std::byte>() : task.inspection()->guarded_shadow(range.carrier);
}

Use use_of(const Access& access) {
    return !access.writes ? Use::read : access.reads ? Use::update : Use::write;
}

/// Whether a range with no gaps is one segment, whose value only the host has.
bool is_fresh(const Access& access) {
    if (!access.is_ordered()) return false;
    const Segment& segment = *access.first;
    return segment.end - segment.begin == access.bytes && segment.residence.holders.empty() &&
           !segment.residence.is_zero;
}

bool has_gaps_on_host(const Task& task, const Binding::Range& range) {
    const Access& carrier = task.accesses[range.carrier];
    return carrier.has_gaps() && carrier.mode != Mode::reduce && task.inspection() == nullptr;
}

/// Whether a device that works in place cannot give a kernel the range where it is. One that may never end must not.
bool is_repacked(const Task& task, const Binding::Range& range, DeviceAddress address) {
    return has_gaps_on_host(task, range) || task.has_timeout() || (address.offset() & (range.alignment - 1)) != 0;
}

/// Whether the task that last wrote a segment on a device must bring it home.
///
/// Where a later task is due to write the bytes the debt passes to it, unless the host will want them first.
bool owes(const Task& task, const Segment& segment) {
    const bool is_last = is_last_to_write(task, segment);
    if ((is_last && segment.is_written_back()) || task.has_post() || segment.goes_through(host_place)) return true;
    return task.node.feeds_host && segment.users > segment.device_users && (is_last || segment.tenure == Tenure::lent);
}

} // namespace

void ListWriter::start(TaskList& list) {
    list_ = &list;
    list_bytes_ = staged_tasks_ = bundled_tasks_ = 0;
    copies_.start_stage(list);
}

/// Memory is freed a list at a time, so a budget that one list could fill would stop the pipeline.
void ListWriter::fit_to(std::uint64_t budget) {
    full_list_bytes_ = std::clamp(budget / 8, full_stage_bytes, longest_list_bytes);
}

/// They do not fuse, so a long list gains little. It would keep urgent tasks waiting, and hold back each one's end.
void ListWriter::fit_to_natives(float seconds_each) {
    full_native_tasks_ =
        static_cast<std::size_t>(std::clamp(native_list_seconds / seconds_each, 1.0F, float{full_list_tasks}));
}

/// The links of a chain take over each other's downloads, and then share a stage: its two crossings of queues would
/// stall the device between them.
void ListWriter::close_full_stage() {
    if (stage_bytes_ < full_stage_bytes) return;
    add_owed_downloads(nullptr);
    if (stage_bytes_ >= full_stage_bytes || list_->downloads.size() != copies_.stage_begin().downloads) close_stage();
}

bool ListWriter::is_full(std::uint64_t slack) const {
    return list_bytes_ >= slack * full_list_bytes_ ||
           list_->tasks.size() + bundled_tasks_ >= (keeps_to_priorities_ ? 1
                                                    : list_->has_natives ? full_native_tasks_
                                                                         : full_list_tasks);
}

/// The first so many demands are its kernels' own.
inline void ListWriter::take_position(Task& task, std::size_t demands) const {
    // The bound from its predecessors counts in this device's stages only while it follows them in these lists.
    Node& node = task.node;
    node.position = std::max(stage_start(), node.unfinished == 0 ? 0 : node.position);
    for (std::size_t i = 0; copies_.has_moves() && i < demands; ++i)
        node.position = std::max(node.position, copies_.position_after_moves(demands_[i]));
}

/// Every small task passes here, so all that it calls is inlined but for the rare steps, which are `noinline`.
[[gnu::flatten]] bool ListWriter::add(Task& task, const Listing& listing) {
    row_.resize(listing.binding.kernel->signature.row_size);
    write_values(task, listing.binding, row_.data());
    if (in_place_) {
        take_position(task, 0);
        use_host_memory(task);
    } else if (place_fresh(task, listing.binding)) {
        take_position(task, 0);
        use_fresh(task, listing.binding);
    } else if (place_ranges(task, listing)) {
        take_position(task, demands_.size() - listing.folds.size());
        use_copies(task, listing);
    } else {
        return false;
    }
    add_launch(task, listing);
    if (!listing.folds.empty()) add_folds(task, listing);
    if (task.has_extras) {
        if (task.has_timeout()) list_->timeout = task.extras->timeout;
        if (task.inspection() != nullptr) list_->inspections.push_back(task.inspection());
    }
    keeps_to_priorities_ = listing.binding.kernel->native != nullptr && task.priority() != 0;
    last_urgency_ = std::clamp(task.priority(), -1, 1);
    list_->holds_up_host = keeps_to_priorities_ && last_urgency_ > 0 && task.node.feeds_host;
    list_->tasks.push_back(&task);
    return true;
}

bool ListWriter::add(Task& task, RoutineWriter& routines) {
    const Bundle& bundle = *task.bundle();
    if (!in_place_ && !place_hulls(task, routines)) return false;
    take_position(task, bundle.hulls.size());

    std::vector<DeviceAddress> places;
    if (in_place_) use_host_memory(task);
    for (std::size_t i = 0; !in_place_ && i < demands_.size(); ++i) {
        Copy& copy = *placed_[i];
        places.push_back(copy.at(demands_[i].region.begin));
        if (i == bundle.hulls.size()) break;
        for (std::size_t part = bundle.hulls[i].first_part; part < bundle.hulls[i].end_part; ++part) {
            const Access& access = task.accesses[part];
            if (access.reads) supply(task, access, copy, task.node.position);
            if (access.writes) write(task, access, copy);
        }
    }
    const Routine& routine = *list_->routines.emplace_back(routines.routine_at(places));
    if (places.size() > bundle.hulls.size())
        copies_.upload(*placed_[bundle.hulls.size()], const_cast<std::byte*>(routine.table.data()));

    list_->entries.push_back({.kernel = routine.launches.front().kernel,
                              .shape = {},
                              .level = level_of(task.node.position),
                              .operands = static_cast<std::uint32_t>(list_->routines.size() - 1),
                              .is_routine = true});
    keeps_to_priorities_ = false;
    last_urgency_ = 0;
    bundled_tasks_ += bundle.members.size();
    list_->tasks.push_back(&task);
    return true;
}

/// Leaves a copy in `placed_` for each hull, and then for the table if there is one.
bool ListWriter::place_hulls(const Task& task, const RoutineWriter& routines) {
    demands_.clear();
    for (const Bundle::Hull& hull : task.bundle()->hulls) {
        const Access& first = task.accesses[hull.first_part];
        demands_.push_back({hull.region, first.first, &graph_.memory_of(task, first), Use::update,
                            routines.least_alignment(demands_.size())});
    }
    if (routines.table_bytes() != 0) demands_.push_back({.region = {0, routines.table_bytes()}});
    if (demands_.empty()) return true;
    const std::span<Copy* const> copies = copies_.place(demands_, routines.alignment(), true);
    placed_.assign(copies.begin(), copies.end());
    return !copies.empty();
}

/// The short way to `place_ranges`, for a plain task whose ranges are all `is_fresh`. Returns false, having changed
/// nothing, if it is any other or there is no room.
bool ListWriter::place_fresh(const Task& task, const Binding& binding) {
    if (task.has_extras) return false;
    for (const Binding::Range& range : binding.ranges) {
        if (range.owns_copy && !is_fresh(task.accesses[range.carrier])) return false;
    }
    if (placed_.size() < task.accesses.size()) placed_.resize(task.accesses.size());
    const std::size_t pins = list_->pins.size();
    for (const Binding::Range& range : binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        const Demand demand{
            {access.begin(), access.bytes}, access.first, &graph_.memory_of(task, access), use_of(access)};
        Copy* const copy = directory_.make_copy(demand, device_, binding.alignment, false);
        if (copy == nullptr) {
            copies_.unpin_after(pins);
            return false;
        }
        copies_.pin(*copy);
        placed_[range.carrier] = copy;
    }
    return true;
}

void ListWriter::use_fresh(const Task& task, const Binding& binding) {
    for (const Binding::Range& range : binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        Copy& copy = *placed_[range.carrier];
        if (access.reads) note_upload(task, access, *access.first, copies_.supply_whole(*access.first, copy));
        if (access.writes) write(task, *access.first, copy);
    }
}

[[gnu::noinline]] bool ListWriter::place_ranges(const Task& task, const Listing& listing) {
    const Binding& binding = listing.binding;
    demands_.clear();
    std::size_t reductions = 0;
    for (const Binding::Range& range : binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        if (const std::span<std::byte> shadow = shadow_of(task, range); !shadow.empty()) {
            demands_.push_back(
                {.region = {access.begin() - Inspection::guard_bytes, shadow.size()}, .use = Use::update});
        } else if (access.mode == Mode::reduce) {
            const auto use = static_cast<Use>(static_cast<std::size_t>(Use::reduce) + reductions++ % reduce_uses);
            demands_.push_back({.region = {access.begin(), access.bytes}, .use = use});
        } else {
            demands_.push_back({access.region(), access.first, &graph_.memory_of(task, access), use_of(access),
                                range.least_alignment});
        }
    }
    if (!listing.folds.empty()) {
        for (const Access& access : task.accesses) {
            if (!access.is_reduction()) continue;
            demands_.push_back(
                {access.region(), access.first, &graph_.memory_of(task, access), Use::update, access.type->alignment});
        }
    }
    if (demands_.empty()) return true;

    const std::span<Copy* const> copies = copies_.place(demands_, binding.alignment);
    if (copies.empty()) return false;
    if (placed_.size() < task.accesses.size()) placed_.resize(task.accesses.size());
    auto next = copies.begin();
    for (const Binding::Range& range : binding.ranges) {
        if (range.owns_copy) placed_[range.carrier] = *next++;
    }
    if (!listing.folds.empty()) targets_.assign(next, copies.end());
    return true;
}

[[gnu::noinline]] void ListWriter::use_copies(const Task& task, const Listing& listing) {
    for (const Binding::Range& range : listing.binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        Copy& copy = *placed_[range.carrier];
        if (const std::span<std::byte> shadow = shadow_of(task, range); !shadow.empty()) {
            copies_.upload(copy, shadow.data());
            copies_.download(shadow.data(), copy);
            count(2 * shadow.size());
            continue;
        }
        if (access.mode == Mode::reduce) {
            copies_.fill(copy.allocation.address, access.bytes, copy.allocation.padding, identity_of(access));
            if (!listing.folds.empty()) continue;
            copies_.download(access.particulars->copies->at(0), copy);
            count(access.bytes);
            continue;
        }
        // The params are the task's own.
        if (!access.is_ordered()) copies_.upload(copy, access.data);
        if (access.reads) supply(task, access, copy, task.node.position);
        if (access.writes) write(task, access, copy);
    }
}

void ListWriter::supply(const Task& task, const Access& access, Copy& copy, std::uint64_t position) {
    for_each_segment(
        access, [&](Segment& segment) { note_upload(task, access, segment, copies_.supply(segment, copy, position)); });
}

void ListWriter::note_upload(const Task& task, const Access& access, const Segment& segment, std::uint64_t bytes) {
    count(bytes);
    if (!list_->is_traced || bytes == 0) [[likely]]
        return;
    const auto argument = task.bundle() != nullptr ? 0 : static_cast<std::uint32_t>(&access - task.accesses.data() + 1);
    prefetch_ahead(list_->supplies);
    list_->supplies.push_back({&task, segment.begin, segment.end - segment.begin, segment.bytes(), argument,
                               access.mode == Mode::inout, segment.tenure == Tenure::lent});
}

void ListWriter::write(const Task& task, const Access& access, Copy& copy) {
    for_each_segment(access, [&](Segment& segment) { write(task, segment, copy); });
}

void ListWriter::write(const Task& task, Segment& segment, Copy& copy) {
    directory_.write(segment, copy, task.node.serial);
    if (segment.writer != &task || !segment.is_written_back()) return;
    count(segment.bytes());
    expected_downloads_ += segment.bytes();
}

void ListWriter::use_host_memory(const Task& task) {
    if (task.inspection() != nullptr) return;
    for (const Access& access : task.accesses) {
        if (access.is_reduction()) {
            copies_.fill({0, detail::address_of(access.particulars->copies->at(0))}, access.bytes, 0,
                         identity_of(access));
        } else if (access.writes) {
            for_each_segment(access, [&](Segment& segment) {
                directory_.forget(segment.residence);
                segment.residence.home_after = list_->number;
                segment.residence.source = device_;
            });
        }
    }
}

DeviceAddress ListWriter::address_of(const Task& task, const Binding::Range& range) const {
    const Access& access = task.accesses[range.carrier];
    if (access.bytes == 0) return {};
    if (!in_place_) return placed_[range.carrier]->at(access.begin());
    if (const std::span<std::byte> shadow = shadow_of(task, range); !shadow.empty())
        return {0, detail::address_of(&shadow[Inspection::guard_bytes])};
    return {0, access.mode == Mode::reduce ? detail::address_of(access.particulars->copies->at(0)) : access.begin()};
}

void ListWriter::add_launch(const Task& task, const Listing& listing) {
    const Binding& binding = listing.binding;
    TaskList::Entry* const last =
        list_->entries.size() == copies_.stage_begin().entries ? nullptr : &list_->entries.back();
    bool joins = last != nullptr && last->may_fuse && !last->is_fold && last_binding_ == &binding &&
                 last_version_ == binding.version && last->level == level_of(task.node.position) &&
                 (last->tasks + 1) * last->shape.items() <= most_fused_items;
    bool is_direct = true;
    for (const Binding::Range& range : binding.ranges) {
        const DeviceAddress address = address_of(task, range);
        const std::uint64_t offset = address.offset();
        std::memcpy(&row_[range.row_offset], &offset, sizeof offset);
        if (in_place_ && is_repacked(task, range, address)) is_direct = false;
        joins = joins && list_->operands[last->operands + range.argument].address.arena() == address.arena();
    }
    if (joins && is_direct) {
        ++last->tasks;
    } else {
        add_entry(task, binding, is_direct);
    }
    if (listing.timed_from < list_->entries.back().timed_from) list_->entries.back().timed_from = listing.timed_from;
    prefetch_ahead(list_->rows);
    list_->rows.insert(list_->rows.end(), row_.begin(), row_.end());
}

[[gnu::noinline]] void ListWriter::add_entry(const Task& task, const Binding& binding, bool is_direct) {
    const std::size_t first = list_->operands.size();
    last_binding_ = &binding;
    last_version_ = binding.version;
    if (binding.kernel->native != nullptr) list_->has_natives = true;
    prefetch_ahead(list_->entries);
    list_->entries.push_back(
        {.kernel = binding.kernel,
         .shape = binding.shape,
         .level = level_of(task.node.position),
         .operands = static_cast<std::uint32_t>(first),
         .row = static_cast<std::uint32_t>(list_->rows.size()),
         .form = binding.form,
         .may_fuse = is_direct && binding.form == Form::rewritten && !binding.is_trial && binding.shape.dimensions < 3,
         .is_trial = binding.is_trial});

    prefetch_ahead(list_->operands);
    for (const Access& access : task.accesses) list_->operands.push_back(unplaced_operand(access));
    for (const Binding::Range& range : binding.ranges)
        list_->operands[first + range.argument] = operand_of(task, binding, range);
}

Operand ListWriter::operand_of(const Task& task, const Binding& binding, const Binding::Range& range) const {
    const Access& carrier = task.accesses[range.carrier];
    Operand operand{address_of(task, range), carrier.bytes, carrier.writes};
    operand.width = operand.pitch = carrier.bytes;
    const bool has_gaps = in_place_ && has_gaps_on_host(task, range);
    if (const Access& access = task.accesses[range.argument];
        access.is_tile() && (has_gaps || binding.kernel->native != nullptr)) {
        operand.rows = access.particulars->grid.rows;
        operand.width = operand.pitch = access.particulars->grid.cols * access.type->size;
    }
    if (has_gaps) operand.pitch = carrier.region().pitch;
    operand.is_repacked = in_place_ && is_repacked(task, range, operand.address);
    return operand;
}

[[gnu::noinline]] void ListWriter::add_folds(Task& task, const Listing& listing) {
    const Folding& folding = task.extras->folding;
    const std::uint64_t earliest = task.node.position + 1;
    const std::span<const Demand> demands = std::span(demands_).last(targets_.size());
    std::size_t next = 0;
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        const Access& access = task.accesses[i];
        if (!access.is_reduction()) continue;
        Copy& target = *targets_[next];
        const FoldWriter::Reduction reduction{access, task.node.serial, *listing.folds[next], target.at(access.begin()),
                                              placed_[i]->allocation.address};
        std::uint64_t position = folds_.join(*list_, reduction, earliest);
        if (position == 0) {
            position = std::max(
                {earliest, folding.unfolded == 0 ? 0 : folding.after + 1, copies_.position_after_moves(demands[next])});
            supply(task, access, target, position);
            folds_.add(*list_, reduction, position);
        }
        write(task, access, target);
        task.node.position = std::max(task.node.position, position);
        ++next;
    }
}

bool ListWriter::stock(const Demand& demand, const std::function<bool(const Segment&)>& is_wanted) {
    const std::span<Copy* const> placed = copies_.place({&demand, 1}, widest_alignment);
    if (placed.empty()) return false;
    Copy& copy = *placed.front();
    const std::uint64_t position = std::max(stage_start(), copies_.position_after_moves(demand));
    for_each_segment(*demand.first, demand.region, [&](Segment& segment) {
        if (is_wanted(segment)) count(copies_.supply(segment, copy, position));
    });
    return true;
}

void ListWriter::finish(const Task* newest) {
    add_owed_downloads(newest);
    close_stage();
}

[[gnu::flatten]] void ListWriter::add_owed_downloads(const Task* newest) {
    stage_bytes_ -= expected_downloads_;
    list_bytes_ -= std::exchange(expected_downloads_, 0);
    for (; !in_place_ && staged_tasks_ < list_->tasks.size(); ++staged_tasks_) {
        Task& task = *list_->tasks[staged_tasks_];
        for (const Access& access : task.accesses) {
            if (!access.writes) continue;
            for_each_segment(access, [&](Segment& segment) {
                const Residence& residence = segment.residence;
                if (!residence.is_stale || residence.written_by != task.node.serial || !owes(task, segment)) return;
                // The next link of a chain may be microseconds away, and would make a long download pointless.
                if (&task == newest && list_->tasks.size() == 1 && access.bytes >= full_stage_bytes &&
                    !task.has_post() && !segment.goes_through(host_place)) {
                    task.node.owes_later = true;
                } else {
                    copies_.write_back(segment);
                    list_bytes_ += segment.bytes();
                }
            });
        }
    }
}

void ListWriter::close_stage() {
    if (list_->end() == copies_.stage_begin()) return;
    list_->stages.push_back(list_->end());
    copies_.start_stage(*list_);
    folds_.start_stage();
    ++stage_;
    stage_bytes_ = 0;
}

} // namespace ceria::detail

#include "schedule/ListWriter.h"

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

/// A stage's commands cost about 20 µs, and the bus needs four times that for this much.
constexpr std::uint64_t full_stage_bytes = 4 * MiB;
/// These bound how long a task's end waits for the others of its list.
constexpr std::uint64_t full_list_bytes = 32 * MiB;
constexpr std::size_t full_list_tasks = 1024;

/// An upload shares a packed copy with others, where a move within the device is a command of its own.
constexpr std::size_t largest_repeated_upload = 16 * KiB;

/// Lengthens the stage's last transfer where it can.
void append(std::vector<TaskList::Transfer>& transfers, std::size_t staged, const TaskList::Transfer& transfer) {
    if (transfers.size() > staged) {
        TaskList::Transfer& last = transfers.back();
        if (last.host + last.bytes == transfer.host && last.device + last.bytes == transfer.device) {
            last.needs_staging |= transfer.needs_staging;
            last.bytes += transfer.bytes;
            return;
        }
    }
    prefetch_ahead(transfers);
    transfers.push_back(transfer);
}

} // namespace

void ListWriter::start(TaskList& list) {
    list_ = &list;
    list_bytes_ = staged_tasks_ = 0;
    staged_ = {};
}

bool ListWriter::is_full() const {
    return list_bytes_ >= full_list_bytes || list_->tasks.size() >= full_list_tasks;
}

bool ListWriter::add(Task& task, const Binding& binding) {
    // Not before now, since this task may be due to write what the stage would otherwise download.
    if (stage_bytes_ >= full_stage_bytes) finish();
    row_.resize(binding.kernel->signature.row_size);
    write_values(task, binding, row_.data());
    if (!in_place_ && !place_ranges(task, binding)) return false;

    // The bound from its predecessors counts in this device's stages only while it follows them in these lists.
    Node& node = task.node;
    node.position = std::max(stage_start(), node.unfinished == 0 ? 0 : node.position);
    if (in_place_) {
        use_host_memory(task);
    } else {
        if (list_->moves.size() != staged_.moves) node.position = position_after_moves(task, binding);
        use_copies(task, binding);
    }

    TaskList::Entry* const last = list_->entries.size() == staged_.entries ? nullptr : &list_->entries.back();
    bool joins = last != nullptr && last->may_fuse && last_binding_ == &binding && last_version_ == binding.version &&
                 last->level == node.position - stage_start() &&
                 (last->tasks + 1) * last->shape.items() <= most_fused_items;
    bool is_aligned = true;
    for (const Binding::Range& range : binding.ranges) {
        const DeviceAddress address = address_of(task, range);
        const std::uint64_t offset = address.offset();
        std::memcpy(&row_[range.row_offset], &offset, sizeof offset);
        is_aligned = is_aligned && (offset & (range.alignment - 1)) == 0;
        joins = joins && list_->operands[last->operands + range.argument].address.arena() == address.arena();
    }
    if (joins && (is_aligned || !in_place_)) {
        ++last->tasks;
    } else {
        add_entry(task, binding, is_aligned || !in_place_);
    }
    prefetch_ahead(list_->rows);
    list_->rows.insert(list_->rows.end(), row_.begin(), row_.end());
    list_->tasks.push_back(&task);
    return true;
}

bool ListWriter::place_ranges(const Task& task, const Binding& binding) {
    const std::size_t pins_before = list_->pins.size();
    std::uint64_t reserve = binding.device_bytes;
    if (copies_.size() < task.accesses.size()) copies_.resize(task.accesses.size());
    for (const Binding::Range& range : binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        reserve -= round_up(access.bytes, binding.alignment);
        Copy* const copy = directory_.copy_for(access, device_, binding.alignment, reserve);
        if (copy == nullptr) {
            for (; list_->pins.size() > pins_before; list_->pins.pop_back()) directory_.release(*list_->pins.back());
            return false;
        }
        list_->pins.push_back(copies_[range.carrier] = copy);
    }
    return true;
}

/// Readers are not ordered among themselves, so one may find bytes that are moved in only at another's level.
std::uint64_t ListWriter::position_after_moves(const Task& task, const Binding& binding) const {
    std::uint64_t position = task.node.position;
    for (const Binding::Range& range : binding.ranges) {
        if (!range.owns_copy) continue;
        for_each_segment(task.accesses[range.carrier], [&](const Segment& segment) {
            for (const Copy* holder : segment.residence.holders) {
                if (holder->device == device_) position = std::max(position, holder->filled_at);
            }
        });
    }
    return position;
}

void ListWriter::use_copies(const Task& task, const Binding& binding) {
    for (const Binding::Range& range : binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        Copy& copy = *copies_[range.carrier];
        if (!access.is_ordered()) {
            // The params, which are the task's own.
            list_->uploads.push_back({copy.allocation.address, access.data, access.bytes, copy.allocation.padding});
        }
        if (access.reads) fill(access, copy, task.node.position);
        if (!access.writes) continue;
        for_each_segment(access, [&](Segment& segment) {
            directory_.write(segment, copy, task.node.serial);
            if (segment.writer != &task) return;
            stage_bytes_ += segment.bytes();
            list_bytes_ += segment.bytes();
        });
    }
}

void ListWriter::fill(const Access& access, Copy& copy, std::uint64_t position) {
    const std::size_t moves_before = list_->moves.size();
    for_each_segment(access, [&](Segment& segment) {
        const auto& holders = segment.residence.holders;
        if (std::find(holders.begin(), holders.end(), &copy) != holders.end()) return;
        const DeviceAddress to = copy.at(segment.begin);
        Copy* const source = Directory::holder_on(segment, device_);
        if (source == nullptr || (segment.bytes() <= largest_repeated_upload && directory_.is_home(segment))) {
            const std::uint32_t padding = segment.begin == copy.begin ? copy.allocation.padding : 0;
            append(list_->uploads, staged_.uploads, {to, pointer_to(segment.begin), segment.bytes(), padding});
            stage_bytes_ += segment.bytes();
            list_bytes_ += segment.bytes();
        } else {
            const DeviceAddress from = source->at(segment.begin);
            const auto level = static_cast<std::uint32_t>(position - stage_start());
            TaskList::Move* last = list_->moves.size() > moves_before ? &list_->moves.back() : nullptr;
            if (last != nullptr && last->to + last->bytes == to && last->from + last->bytes == from) {
                last->bytes += segment.bytes();
            } else {
                list_->moves.push_back({to, from, segment.bytes(), level});
            }
            copy.filled_at = position;
            pin(*source);
        }
        Directory::add_holder(segment, copy);
    });
}

void ListWriter::use_host_memory(const Task& task) {
    for (const Access& access : task.accesses) {
        if (!access.writes) continue;
        for_each_segment(access, [&](Segment& segment) {
            directory_.forget(segment.residence);
            segment.residence.home_after = list_->number;
            segment.residence.source = device_;
        });
    }
}

DeviceAddress ListWriter::address_of(const Task& task, const Binding::Range& range) const {
    const Access& access = task.accesses[range.carrier];
    if (access.bytes == 0) return {};
    return in_place_ ? DeviceAddress(0, access.begin()) : copies_[range.carrier]->at(access.begin());
}

void ListWriter::add_entry(const Task& task, const Binding& binding, bool is_aligned) {
    const std::size_t first = list_->operands.size();
    last_binding_ = &binding;
    last_version_ = binding.version;
    prefetch_ahead(list_->entries);
    list_->entries.push_back(
        {.kernel = binding.kernel,
         .shape = binding.shape,
         .level = static_cast<std::uint32_t>(task.node.position - stage_start()),
         .operands = static_cast<std::uint32_t>(first),
         .row = static_cast<std::uint32_t>(list_->rows.size()),
         .form = binding.form,
         .may_fuse = is_aligned && binding.form == Form::rewritten && !binding.is_trial && binding.shape.dimensions < 3,
         .is_trial = binding.is_trial});

    prefetch_ahead(list_->operands);
    for (const Access& access : task.accesses) {
        // OpenCL refuses local memory of size zero.
        list_->operands.emplace_back().bytes =
            access.mode == Mode::local ? std::max(access.bytes, access.type->size) : 0;
    }
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        const DeviceAddress address = address_of(task, range);
        // Twins are one range to the kernel, so if one of them is replaced by an aligned copy, all are.
        const auto is_misaligned = [&](const Binding::Range& other) {
            return other.carrier == range.carrier && (address.offset() & (other.alignment - 1)) != 0;
        };
        list_->operands[first + range.argument] = {
            address, access.bytes, access.writes,
            !is_aligned && std::any_of(binding.ranges.begin(), binding.ranges.end(), is_misaligned)};
    }
}

void ListWriter::fetch(Segment& segment) {
    pin(*segment.residence.holders.front());
    add_download(segment);
}

void ListWriter::add_download(Segment& segment) {
    const DeviceAddress from = segment.residence.holders.front()->at(segment.begin);
    append(list_->downloads, staged_.downloads,
           {from, pointer_to(segment.begin), segment.bytes(), 0, directory_.is_arriving(segment)});
    segment.residence.home_after = list_->number;
    segment.residence.is_stale = false;
}

void ListWriter::finish() {
    for (; !in_place_ && staged_tasks_ < list_->tasks.size(); ++staged_tasks_) {
        const Task& task = *list_->tasks[staged_tasks_];
        // Where a later task is due to write the bytes, the debt passes to it, unless the host will want them first.
        const bool host_waits = task.node.feeds_host || task.has_post();
        for (const Access& access : task.accesses) {
            if (!access.writes) continue;
            for_each_segment(access, [&](Segment& segment) {
                const Residence& residence = segment.residence;
                if (!residence.is_stale || residence.written_by != task.node.serial) return;
                if (segment.writer == &task || host_waits) add_download(segment);
            });
        }
    }
    if (list_->entries.size() == staged_.entries && list_->downloads.size() == staged_.downloads) return;
    staged_ = {list_->uploads.size(), list_->moves.size(), list_->entries.size(), list_->downloads.size()};
    list_->stages.push_back(staged_);
    ++stage_;
    stage_bytes_ = 0;
}

void ListWriter::pin(Copy& copy) {
    ++copy.holds;
    list_->pins.push_back(&copy);
}

} // namespace ceria::detail

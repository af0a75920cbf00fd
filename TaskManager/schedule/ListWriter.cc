#include "schedule/ListWriter.h"

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

/// A stage's commands cost about 20 µs, and the bus needs four times that for this much.
constexpr std::uint64_t full_stage_bytes = 4 * MiB;
/// These bound how long a task's end waits for the others of its list.
constexpr std::uint64_t full_list_bytes = 32 * MiB;
constexpr std::size_t full_list_tasks = 2048;

/// An upload shares a packed copy with others, where a move within the device is a command of its own.
constexpr std::size_t largest_repeated_upload = 16 * KiB;

std::size_t carrier_of(const Task& task, std::size_t argument) {
    const std::uint32_t twin = task.accesses[argument].twin;
    return twin == Access::no_twin ? argument : twin;
}

} // namespace

void ListWriter::start(TaskList& list) {
    list_ = &list;
    list_bytes_ = 0;
}

bool ListWriter::is_full() const {
    return list_bytes_ >= full_list_bytes || list_->entries.size() >= full_list_tasks;
}

bool ListWriter::add(Task& task, const Binding& binding, std::span<const std::byte> row, bool in_place) {
    // The bound from its predecessors counts in this device's stages only while it follows them in these lists.
    std::uint64_t position = std::max(stage_start(), task.node.unfinished == 0 ? 0 : task.node.position);
    if (in_place) {
        write_in_place(task);
    } else {
        if (!place_ranges(task, binding)) return false;
        for (std::size_t i = 0; i < copies_.size(); ++i) {
            if (copies_[i] == nullptr) continue;
            position = std::max(position, copies_[i]->filled_at);
            if (!task.accesses[i].reads) continue;
            for_each_segment(task.accesses[i], [&](const Segment& segment) {
                for (const Copy* holder : segment.residence.holders) {
                    if (holder->device == device_) position = std::max(position, holder->filled_at);
                }
            });
        }
        write_on_device(task, position);
    }
    task.node.position = position;

    // The device's thread had these arrays last.
    prefetch_ahead(list_->entries);
    prefetch_ahead(list_->operands);
    prefetch_ahead(list_->rows);
    prefetch_ahead(list_->uploads);

    TaskList::Entry entry{.task = &task,
                          .kernel = binding.kernel,
                          .shape = binding.shape,
                          .level = static_cast<std::uint32_t>(position - stage_start()),
                          .operands = static_cast<std::uint32_t>(list_->operands.size()),
                          .row = static_cast<std::uint32_t>(list_->rows.size()),
                          .form = binding.form,
                          .is_trial = binding.is_trial};
    list_->rows.insert(list_->rows.end(), row.begin(), row.end());
    const bool is_aligned = add_operands(task, binding.kernel->signature, list_->rows.data() + entry.row, in_place);
    entry.may_fuse = is_aligned && binding.form == Form::rewritten && !binding.is_trial && binding.shape.dimensions < 3;
    list_->entries.push_back(entry);

    if (stage_bytes_ >= full_stage_bytes) finish();
    return true;
}

bool ListWriter::place_ranges(const Task& task, const Binding& binding) {
    const std::vector<KernelParameter>& parameters = binding.kernel->signature.parameters;
    const std::size_t pins_before = list_->pins.size();
    std::uint64_t reserve = binding.device_bytes;
    copies_.assign(parameters.size(), nullptr);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const std::size_t carrier = carrier_of(task, i);
        const Access& access = task.accesses[carrier];
        if (!parameters[i].is_buffer() || access.bytes == 0 || copies_[carrier] != nullptr) continue;
        reserve -= round_up(access.bytes, binding.alignment);
        copies_[carrier] = directory_.copy_for(access, device_, binding.alignment, reserve);
        if (copies_[carrier] == nullptr) {
            for (; list_->pins.size() > pins_before; list_->pins.pop_back()) directory_.release(*list_->pins.back());
            return false;
        }
        list_->pins.push_back(copies_[carrier]);
    }
    return true;
}

void ListWriter::write_on_device(Task& task, std::uint64_t position) {
    for (std::size_t i = 0; i < copies_.size(); ++i) {
        if (copies_[i] == nullptr) continue;
        const Access& access = task.accesses[i];
        Copy& copy = *copies_[i];
        if (!access.is_ordered()) {
            // The params, which are the task's own.
            list_->uploads.push_back({copy.allocation.address, access.data, access.bytes, copy.allocation.padding});
        }
        if (access.reads) fill(access, copy, position);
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
            list_->uploads.push_back({to, pointer_to(segment.begin), segment.bytes(), padding});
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

void ListWriter::write_in_place(const Task& task) {
    for (const Access& access : task.accesses) {
        if (!access.writes) continue;
        for_each_segment(access, [&](Segment& segment) {
            directory_.forget(segment.residence);
            segment.residence.home_after = list_->number;
            segment.residence.source = device_;
        });
    }
}

bool ListWriter::add_operands(const Task& task, const Signature& signature, std::byte* row, bool in_place) {
    bool is_aligned = true;
    const std::size_t first = list_->operands.size();
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        const KernelParameter& parameter = signature.parameters[i];
        const std::size_t carrier = carrier_of(task, i);
        const Access& access = task.accesses[carrier];
        Operand& operand = list_->operands.emplace_back();
        // OpenCL refuses local memory of size zero.
        if (parameter.space == AddressSpace::local) operand.bytes = std::max(access.bytes, access.type->size);
        if (!parameter.is_buffer()) continue;
        if (access.bytes != 0) {
            operand.address = in_place ? DeviceAddress(0, access.begin()) : copies_[carrier]->at(access.begin());
            operand.bytes = access.bytes;
            operand.writes = access.writes;
            operand.is_misaligned = in_place && (access.begin() & (parameter.data_alignment - 1)) != 0;
            is_aligned = is_aligned && !operand.is_misaligned;
        }
        const std::uint64_t offset = operand.address.offset();
        std::memcpy(row + parameter.row_offset, &offset, sizeof offset);
    }
    if (is_aligned) return true;

    // Twins are one range to the kernel, so if one of them is replaced by an aligned copy, all are.
    const std::span<Operand> operands = std::span(list_->operands).subspan(first);
    for (const Operand& misaligned : operands) {
        for (Operand& other : operands) {
            if (misaligned.is_misaligned && other.address == misaligned.address) other.is_misaligned = true;
        }
    }
    return false;
}

void ListWriter::fetch(Segment& segment) {
    Copy& copy = *segment.residence.holders.front();
    pin(copy);
    list_->downloads.push_back({copy.at(segment.begin), pointer_to(segment.begin), segment.bytes()});
    segment.residence.home_after = list_->number;
}

void ListWriter::finish() {
    const TaskList::Stage before = list_->stages.empty() ? TaskList::Stage{} : list_->stages.back();
    for (const TaskList::Entry& entry : std::span(list_->entries).subspan(before.entries)) {
        const Task& task = *entry.task;
        // Where a later task is due to write the bytes, the debt passes to it, unless the host will want them first.
        const bool host_waits = task.node.feeds_host || task.has_post();
        for (const Access& access : task.accesses) {
            if (!access.writes) continue;
            for_each_segment(access, [&](Segment& segment) {
                const Residence& residence = segment.residence;
                if (residence.home_after != Residence::stale || residence.written_by != task.node.serial) return;
                if (segment.writer == &task || host_waits) fetch(segment);
            });
        }
    }
    if (list_->entries.size() == before.entries && list_->downloads.size() == before.downloads) return;
    list_->stages.push_back(
        {list_->uploads.size(), list_->moves.size(), list_->entries.size(), list_->downloads.size()});
    ++stage_;
    stage_bytes_ = 0;
}

void ListWriter::pin(Copy& copy) {
    ++copy.holds;
    list_->pins.push_back(&copy);
}

} // namespace ceria::detail

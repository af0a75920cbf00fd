#pragma once

#include "gpu/TaskList.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ceria::detail {

/// Fills a device's open list: it places each task's ranges, and adds the copies that the task needs and owes.
class ListWriter {
public:
    ListWriter(Directory& directory, std::uint16_t device) : directory_(directory), device_(device) {}

    /// Goes on in a new, empty list that has its number.
    void start(TaskList& list);

    /// From now on tasks get host addresses, and nothing is copied.
    void work_in_place() { in_place_ = true; }

    /// Adds a task whose inputs are in host memory or on this device, and sets its position. Returns false if device
    /// memory is full, and throws as `write_values` does, in both cases having changed nothing.
    bool add(Task& task, const Binding& binding);

    /// Adds a download of a segment that is stale on the host and was written here.
    void fetch(Segment& segment);

    /// Completes the list's last stage.
    void finish();

    [[nodiscard]] bool is_empty() const { return list_->entries.empty() && list_->downloads.empty(); }
    [[nodiscard]] bool is_full() const;

private:
    /// A position is a stage's serial number and a level within it, so that later is greater.
    static constexpr unsigned level_bits = 24;

    bool place_ranges(const Task& task, const Binding& binding);
    [[nodiscard]] std::uint64_t position_after_moves(const Task& task, const Binding& binding) const;
    void use_copies(const Task& task, const Binding& binding);
    void fill(const Access& access, Copy& copy, std::uint64_t position);
    void use_host_memory(const Task& task);
    [[nodiscard]] DeviceAddress address_of(const Task& task, const Binding::Range& range) const;
    void add_entry(const Task& task, const Binding& binding, bool is_aligned);
    void add_download(Segment& segment);
    void pin(Copy& copy);

    [[nodiscard]] std::uint64_t stage_start() const { return stage_ << level_bits; }

    Directory& directory_;
    std::uint16_t device_;
    bool in_place_ = false;
    TaskList* list_ = nullptr;
    TaskList::Stage staged_; ///< Where the open stage begins.
    std::size_t staged_tasks_ = 0;
    const Binding* last_binding_ = nullptr; ///< That of the last entry, whose address stands for its Binder.
    std::uint64_t last_version_ = 0;
    std::uint64_t stage_ = 1;
    std::uint64_t stage_bytes_ = 0;
    std::uint64_t list_bytes_ = 0;
    std::vector<Copy*> copies_; ///< Of the task being added, by carrier.
    std::vector<std::byte> row_;
};

} // namespace ceria::detail

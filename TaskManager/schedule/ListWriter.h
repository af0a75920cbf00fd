#pragma once

#include "gpu/TaskList.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// Fills a device's open list: it places each task's ranges, and adds the copies that the task needs and owes.
class ListWriter {
public:
    ListWriter(Directory& directory, std::uint16_t device) : directory_(directory), device_(device) {}

    /// Goes on in a new, empty list that has its number.
    void start(TaskList& list);

    /// Adds a task whose inputs are in host memory or on this device, and sets its position. `row` holds its values.
    /// Returns false, having changed nothing, if device memory is full.
    bool add(Task& task, const Binding& binding, std::span<const std::byte> row, bool in_place);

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
    void fill(const Access& access, Copy& copy, std::uint64_t position);
    void write_on_device(Task& task, std::uint64_t position);
    void write_in_place(const Task& task);
    bool add_operands(const Task& task, const Signature& signature, std::byte* row, bool in_place);
    void pin(Copy& copy);

    [[nodiscard]] std::uint64_t stage_start() const { return stage_ << level_bits; }

    Directory& directory_;
    std::uint16_t device_;
    TaskList* list_ = nullptr;
    std::uint64_t stage_ = 1;
    std::uint64_t stage_bytes_ = 0;
    std::uint64_t list_bytes_ = 0;
    std::vector<Copy*> copies_; ///< Of the task being added, by argument.
};

} // namespace ceria::detail

#include "Effects.h"

#include "Arithmetic.h"
#include "Overlaps.h"

#include <algorithm>
#include <vector>

namespace ceria::model {

namespace {

bool needs_device(const Task& task) {
    return task.code == Code::kernel || task.code == Code::native || task.where.kind == Where::Kind::gpu;
}

std::vector<Cell> cells_of(World& world, const Region& region) {
    std::vector<Cell> cells;
    for (std::size_t i = 0; i < region.size(); ++i) cells.push_back(world.cell(region, i));
    return cells;
}

/// Words that the task also reads keep their marks.
void lift_marks(World& world, const Task& task, const Region& overwritten) {
    const std::vector<Use> uses = task.uses();
    for (std::size_t i = 0; i < overwritten.size(); ++i) {
        const auto reads_it = [&](const Use& use) {
            return use.reads && use.region.overlaps({overwritten.store, overwritten.at(i), 1});
        };
        Id& mark = world.cell(overwritten, i).mark;
        if (mark != 0 && std::ranges::none_of(uses, reads_it)) mark = 0;
    }
}

void copy_words(World& world, const Task& task) {
    const Region& target = task.outputs.front().region;
    const Cell count = task.count ? world.cell(*task.count, 0) : Cell{Word(target.size())};
    const std::vector<Cell> source = cells_of(world, task.input);
    for (std::size_t i = 0; i < target.size() && (i < count.value || !count.is_known); ++i) {
        Cell& cell = world.cell(target, i);
        cell.value = source[i].value;
        cell.is_known = source[i].is_known && count.is_known;
    }
    lift_marks(world, task, target);
}

} // namespace

void compute(World& world, const Task& task, Id id) {
    if (task.code == Code::copy) return copy_words(world, task);
    const Cell salt = task.salt ? world.cell(*task.salt, 0) : Cell{task.own_salt.value_or(salt_of(task.name(id)))};
    const std::vector<Cell> copy = is_copied(task, task.input) ? cells_of(world, task.input) : std::vector<Cell>();
    const auto input_for = [&](std::size_t index) {
        return copy.empty() ? world.cell(task.input, index % task.input.size()) : copy[index % copy.size()];
    };
    for (const auto& [region, mode] : task.outputs) {
        const bool takes_input = &region == &task.outputs[0].region && task.input.size() != 0;
        for (Word i = 0; i < region.size(); ++i) {
            const Cell x = takes_input ? input_for(i) : Cell{};
            Cell& y = world.cell(region, i);
            const Word start = reduces(mode) ? identity(mode) : y.value;
            const Word result = updated(mode, start, x.value + salt.value, i, 0, task.items);
            y.value = reduces(mode) ? combine(mode, y.value, result) : result;
            y.is_known = (y.is_known || mode == Mode::fill) && x.is_known && salt.is_known;
        }
        if (mode == Mode::fill) lift_marks(world, task, region);
    }
}

/// The promises leave open how ranges are padded, and whether a reduction needs room for its target too.
bool may_not_fit(const Setup& setup, const Task& task) {
    // A native function gets sub-buffers, which NVIDIA's driver aligns to 512 bytes.
    const std::size_t padding = task.code == Code::native ? 512 : 128;
    if (!needs_device(task) || setup.device_memory == 0) return false;
    std::size_t bytes = task.scratch ? *task.scratch * sizeof(Word) + padding : 0;
    for (const Use& use : task.uses()) {
        Region region = use.region;
        region.is_pitched &= task.code != Code::copy;
        bytes += (region.is_pitched ? region.span() : region.size()) * sizeof(Word) + padding;
        // The device packs a box, and copies an input, from the words as they lie on the host.
        const bool is_packed_box = region.is_packed() && region.planes > 1 && !use.reduces;
        if (is_packed_box || (!use.writes && is_copied(task, region))) bytes += region.span() * sizeof(Word) + padding;
    }
    return bytes > setup.device_memory;
}

Truth has_bad_count(World& world, const Task& task) {
    if (!task.count) return Truth::no;
    const Cell& count = world.cell(*task.count, 0);
    if (!count.is_known) return Truth::maybe;
    return count.value > task.input.size() ? Truth::yes : Truth::no;
}

Truth is_unsuited(const Setup& setup, const Task& task) {
    const auto is_box = [](const Use& use) { return use.region.is_box(); };
    if (task.code == Code::native && (has_aliases(task) || std::ranges::any_of(task.uses(), is_box)))
        return task.items == 0 ? Truth::maybe : Truth::yes;
    const bool may_use_device = task.code >= Code::kernel && (needs_device(task) || task.where == ANY);
    const bool may_work_on_copies = may_use_device && task.has_timeout && setup.devices_in_place != 0;
    return may_work_on_copies && has_aliases(task) ? Truth::maybe : Truth::no;
}

} // namespace ceria::model

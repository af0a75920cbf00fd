#include "Overlaps.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace ceria::model {

namespace {

/// Whether they name the same words in the same layout, and so are one range to every worker.
bool are_twins(const Region& a, const Region& b) {
    return a.size() == b.size() && a.words_shared_with(b) == a.size() &&
           (a.is_pitched == b.is_pitched || !a.has_gaps());
}

/// Asks about each pair of arguments that overlap, in both orders.
template <class Holds>
bool any_overlap(const Task& task, const Holds& holds) {
    const std::vector<Use> uses = task.uses();
    for (const Use& a : uses) {
        for (const Use& b : uses) {
            if (&a != &b && a.region.overlaps(b.region) && holds(a, b)) return true;
        }
    }
    return false;
}

bool cannot_alias(const Region& a, const Region& b) {
    return (a.is_packed() || b.is_packed()) && !are_twins(a, b);
}

/// Whether two work items use one word, and one of them writes it. Word `i` of an output belongs to item `i % items`.
bool do_items_race(const Task& task) {
    constexpr Word nobody = ~Word{0};
    std::vector<Word> writers;
    const auto is_anothers = [&](std::size_t word, std::size_t index) {
        return word < writers.size() && writers[word] != nobody && writers[word] != index % task.items;
    };
    for (const Output& shared : task.outputs) {
        writers.clear();
        for (const Output& output : task.outputs) {
            const Region& region = output.region;
            for (std::size_t i = 0; region.store == shared.region.store && i < region.size(); ++i) {
                if (is_anothers(region.at(i), i)) return true;
                writers.resize(std::max(writers.size(), region.at(i) + 1), nobody);
                writers[region.at(i)] = Word(i % task.items);
            }
        }
        if (!task.input.overlaps(shared.region) || is_copied(task, task.input)) continue;
        for (std::size_t i = 0; i < task.outputs.front().region.size(); ++i) {
            if (is_anothers(task.input.at(i % task.input.size()), i)) return true;
        }
    }
    return false;
}

} // namespace

bool has_clash(const Task& task) {
    if (task.code == Code::copy) return task.input.size() != task.outputs.front().region.size();
    return any_overlap(task, [](const Use& a, const Use& b) {
        return a.reduces || (a.writes && b.writes && cannot_alias(a.region, b.region));
    });
}

bool is_copied(const Task& task, const Region& input) {
    const bool is_source = task.code == Code::copy && input == task.input;
    return std::ranges::any_of(task.outputs, [&](const Output& output) {
        return input.overlaps(output.region) && (is_source || cannot_alias(input, output.region));
    });
}

bool has_aliases(const Task& task) {
    Task with_only_ranges = task;
    with_only_ranges.salt.reset();
    return any_overlap(with_only_ranges, [&](const Use& a, const Use& b) {
        return a.writes && !are_twins(a.region, b.region) && (b.writes || !is_copied(task, b.region));
    });
}

bool is_ambiguous(const Task& task) {
    // Its post would edit words that others may or may not have added to.
    if (task.commutes() && task.post == Post::edits) return true;
    if (task.code == Code::copy) return task.outputs.front().mode != Mode::fill || task.items != Task().items;
    if (!any_overlap(task, [](const Use& a, const Use& /*b*/) { return a.writes; })) return false;
    // What it adds would depend on what others have added, or it would change their sums in another way.
    if (any_overlap(task, [](const Use& a, const Use& b) { return a.commutes && !b.commutes; })) return true;
    // Of twins that are named in two ways, either may decide whether a third argument aliases them.
    const auto are_unlike_twins = [](const Use& a, const Use& b) {
        return are_twins(a.region, b.region) && a.region.is_packed() != b.region.is_packed();
    };
    const auto are_no_twins = [](const Use& a, const Use& b) { return !are_twins(a.region, b.region); };
    if (any_overlap(task, are_unlike_twins) && any_overlap(task, are_no_twins)) return true;
    if (has_clash(task) || task.items <= 1) return false;
    const bool has_blocks = task.code == Code::blocks || task.code == Code::kernel_or_blocks;
    // Under a reduction every Block reads the whole input.
    const bool has_input = task.input.overlaps(task.outputs.back().region) && !is_copied(task, task.input);
    return (has_blocks && reduces(task.outputs.front().mode) && has_input) || do_items_race(task);
}

} // namespace ceria::model

#include "graph/Overlaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

using Parameters = std::span<const Parameter>;

std::uint32_t index_in(const Task& task, const Access& access) {
    return static_cast<std::uint32_t>(&access - task.accesses.data());
}

std::span<Access> ranges_and_values_of(Task& task) {
    return std::span(task.accesses.data(), task.accesses.size()).subspan(task.has_params() ? 1 : 0);
}

[[noreturn]] void refuse_overlap(const Task& task, const Access& earlier, const Access& later, const char* cause) {
    throw error_in<ArgumentError>(task, fmt::format("arguments {} and {} overlap, {}", index_in(task, earlier) + 1,
                                                    index_in(task, later) + 1, cause));
}

/// Whether the CPU function takes the argument as a `T` or a `const T&`. Such an input is like a kernel's value.
bool is_taken_as_value(const Task& task, const Access& access, Parameters parameters) {
    if (task.is_indexed() || !access.type->is_plain || access.mode != Mode::in) return false;
    std::size_t index = index_in(task, access);
    if (parameters.size() != task.accesses.size())
        index -= std::ranges::count(task.accesses.data(), &access, Mode::local, &Access::mode);
    return index < parameters.size() && !parameters[index].is_span;
}

/// Returns whether any ranges that are no twins share bytes.
bool find_twins(Task& task, const Overlaps& pairs, Parameters parameters) {
    bool has_others = false;
    for (const auto& [earlier, later] : pairs) {
        if (!earlier->is_ordered()) continue;
        if (earlier->mode == Mode::reduce || later->mode == Mode::reduce)
            refuse_overlap(task, *earlier, *later, "and one is a reduction");
        if (earlier->region() == later->region() && earlier->buffer() == later->buffer() &&
            earlier->is_pitched() == later->is_pitched() &&
            is_taken_as_value(task, *earlier, parameters) == is_taken_as_value(task, *later, parameters)) {
            later->twin = index_in(task, *earlier);
            earlier->reads |= std::exchange(later->reads, false);
            earlier->writes |= std::exchange(later->writes, false);
        } else {
            has_others = true;
        }
    }
    return has_others;
}

template <class Visit>
void for_each_written_overlap(const Overlaps& pairs, Visit visit) {
    for (const auto& [earlier, later] : pairs) {
        if ((earlier->writes || later->writes) && earlier->is_ordered() && later->is_ordered()) visit(*earlier, *later);
    }
}

bool keeps_host_layout(const Access& access) {
    return access.is_pitched() || !access.is_tile() || access.particulars->grid.keeps_pitch;
}

/// Whether a range and its twins could be the host's own memory. If it is written, only the outputs among them count.
bool may_alias(const Task& task, const Access& carrier, Parameters parameters) {
    const auto allows_it = [&](const Access& access) {
        const bool is_same = &access == &carrier || access.twin == index_in(task, carrier);
        return !is_same || (carrier.writes && !access.is_output()) || keeps_host_layout(access);
    };
    return !is_taken_as_value(task, carrier, parameters) && std::ranges::all_of(task.accesses, allows_it);
}

/// Two inputs on the same bytes go their own ways if an output would alias one of them and not the other.
void part_unlike_twins(Task& task) {
    for (Access& access : ranges_and_values_of(task)) {
        if (access.twin == Access::no_twin) continue;
        const Access& carrier = task.accesses[access.twin];
        if (!carrier.writes && keeps_host_layout(carrier) != keeps_host_layout(access)) access.act_by_mode();
    }
}

Particulars& particulars_of(Task& task, Access& access) {
    if (access.has_particulars()) return *access.particulars;
    std::vector<Particulars>& all = task.more_for_arguments().particulars;
    if (all.empty()) all.reserve(task.accesses.size());
    Particulars& added = all.emplace_back(access.region(), access.buffer());
    ++task.particular_arguments;
    access.kind = Access::Kind::particular;
    return *(access.particulars = &added);
}

void copy_input_unless_aliased(Task& task, Access& earlier, Access& later, Parameters parameters) {
    task.more_for_arguments().has_overlaps = true;
    if (may_alias(task, earlier, parameters) && may_alias(task, later, parameters)) return;
    if (earlier.writes && later.writes)
        refuse_overlap(task, earlier, later, "and both are written, so each must be contiguous or pitched");
    Access& input = earlier.writes ? later : earlier;
    if (!input.type->is_plain)
        refuse_overlap(task, earlier, later, "and the input's elements cannot be copied as bytes: make both pitched");
    particulars_of(task, input).overlap = Overlap::copied;
    task.extras->scratch.is_used = true;
}

/// Puts both in one set, whose leader is the one that starts first.
void alias_unless_copied(Task& task, Access& earlier, Access& later) {
    if (earlier.is_copied() || later.is_copied()) return;
    for (Access* access : {&earlier, &later}) {
        Particulars& own = particulars_of(task, *access);
        if (std::exchange(own.overlap, Overlap::aliased) == Overlap::none) own.leader = index_in(task, *access);
    }
    std::uint32_t kept = earlier.particulars->leader;
    std::uint32_t dropped = later.particulars->leader;
    if (task.accesses[dropped].begin() < task.accesses[kept].begin()) std::swap(kept, dropped);
    for (const Access& access : task.accesses) {
        if (access.is_aliased() && access.particulars->leader == dropped) access.particulars->leader = kept;
    }
}

} // namespace

[[gnu::flatten]] void settle_overlaps(Task& task, const Overlaps& pairs, const Function* function) {
    const Parameters parameters = function == nullptr ? Parameters() : function->type().parameters;
    // A task whose `spawn` was refused has been here before.
    for (const auto& [earlier, later] : pairs) {
        earlier->act_by_mode();
        later->act_by_mode();
    }
    if (!find_twins(task, pairs, parameters)) return;
    part_unlike_twins(task);
    for_each_written_overlap(pairs, [&](Access& a, Access& b) { copy_input_unless_aliased(task, a, b, parameters); });
    for_each_written_overlap(pairs, [&](Access& a, Access& b) { alias_unless_copied(task, a, b); });
}

Region hull_of_aliases(const Task& task, std::size_t argument) {
    const std::uint32_t leader = task.accesses[argument].particulars->leader;
    const std::uintptr_t begin = task.accesses[leader].begin();
    std::uintptr_t end = begin;
    for (const Access& access : task.accesses) {
        if (access.is_aliased() && access.particulars->leader == leader) end = std::max(end, access.end());
    }
    return {begin, end - begin};
}

} // namespace ceria::detail

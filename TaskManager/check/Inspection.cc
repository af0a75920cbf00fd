#include "check/Inspection.h"

#include <ceria/Error.h>

#include <boost/align/aligned_alloc.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace ceria::detail {

namespace {

/// Other objects may change their bytes and keep their value.
bool is_watched(const Access& access) {
    return access.is_ordered() && access.type->is_plain;
}

/// Whether it may be filled with poison. Another argument could read that.
bool is_overwritten(const Task& task, const Access& access) {
    return is_watched(access) && !access.reads && !task.has_overlaps();
}

std::span<std::byte> row_of(const Region& region, std::size_t row) {
    return {pointer_to(region.row(row).begin), region.width};
}

/// Where a shadow has a row of its source.
std::size_t offset_in_shadow(const Access& access, const Region& source, std::size_t row) {
    return access.is_pitched() ? source.row(row).begin - source.begin : row * source.width;
}

std::span<std::byte> gap_after(const Region& region, std::size_t row) {
    return {pointer_to(region.row(row).end()), pointer_to(region.row(row + 1).begin)};
}

/// A function that holds nothing and is given only numbers has no other name for its ranges, short of a global one.
bool can_work_on_copies(const Task& task) {
    const auto has_numbers = [](const Access& access) { return access.type->scalar != Scalar::none; };
    return task.function->type().is_stateless && std::all_of(task.accesses.begin(), task.accesses.end(), has_numbers);
}

} // namespace

Inspection::Inspection(Task& task, Snapshots& snapshots)
    : task_(task), snapshots_(snapshots), poison_(Clock::now().time_since_epoch().count()),
      watches_(task.accesses.size()) {
    for (std::size_t i = 0; i < watches_.size(); ++i) {
        const Access& access = task.accesses[i];
        if (!access.is_ordered()) continue;
        watches_[i].is_lent = access.space == nullptr;
        watches_[i].owner = watches_[i].is_lent ? Snapshots::Owner{task.parent} : access.space;
        if (!watches_[i].is_lent) continue;
        if (is_watched(access) || access.writes) {
            snapshots_.keep(watches_[i].owner, access.region());
        } else {
            watches_[i].is_lent = false;
        }
    }
}

Inspection::~Inspection() {
    for (std::size_t i = 0; i < watches_.size(); ++i) {
        if (watches_[i].is_lent) snapshots_.release(watches_[i].owner, task_.accesses[i].region());
    }
}

void Inspection::make_shadows(bool is_for_device) {
    task_.extras->checking.stand_ins.assign(is_for_device ? 0 : watches_.size(), 0);
    is_for_device_ = is_for_device;
    const bool has_shadows = task_.has_shadows() && (is_for_device || can_work_on_copies(task_));
    for (std::size_t i = 0; i < watches_.size(); ++i) {
        const Access& access = task_.accesses[i];
        watches_[i].shadow = nullptr;
        if (!has_shadows || !is_watched(access) ||
            (!is_for_device && (access.mode == Mode::reduce || access.has_gaps())))
            continue;
        watches_[i].shadow.reset(
            static_cast<std::byte*>(boost::alignment::aligned_alloc(guard_bytes, access.extent() + 2 * guard_bytes)));
        if (!watches_[i].shadow) throw std::bad_alloc();
        if (!is_for_device) task_.extras->checking.stand_ins[i] = workplace_of(i).begin;
    }
}

std::span<std::byte> Inspection::guarded_shadow(std::size_t argument) const {
    const Access& access = task_.accesses[argument];
    std::byte* const shadow = watches_[access.twin == Access::no_twin ? argument : access.twin].shadow.get();
    return {shadow, shadow == nullptr ? 0 : access.extent() + 2 * guard_bytes};
}

/// What a shadow is a copy of.
Region Inspection::source_of(const Access& access) const {
    return access.mode == Mode::reduce ? Region{address_of(access.particulars->copies->at(0)), access.bytes}
                                       : access.region();
}

Region Inspection::workplace_of(std::size_t argument) const {
    const Access& access = task_.accesses[argument];
    const std::byte* const shadow = watches_[argument].shadow.get();
    Region place = shadow == nullptr || access.is_pitched() ? access.region() : Region{0, access.bytes};
    if (shadow != nullptr) place.begin = address_of(shadow) + guard_bytes;
    return place;
}

template <class E>
void Inspection::report(std::size_t argument, const std::string& mistake) {
    if (!finding_)
        finding_ = std::make_exception_ptr(
            error_in<E>(task_, fmt::format("{}, {}", describe_argument(task_, argument), mistake)));
}

void Inspection::look_for_edit(std::size_t argument, const char* who) {
    const Access& access = task_.accesses[argument];
    const std::optional<std::size_t> changed = snapshots_.compare(watches_[argument].owner, access.region());
    if (!changed || !is_watched(access)) return;
    const std::size_t element = *changed / access.type->size;
    if (who != nullptr) return report<ArgumentError>(argument, fmt::format("and element {} {}", element, who));
    report<UsageError>(
        argument, fmt::format("and the program changed element {} {}", element,
                              access.space == nullptr ? "while it was lent" : "of the adopted array without write()"));
}

void Inspection::begin() noexcept {
    std::call_once(begun_, [this] {
        has_begun_ = true;
        for (std::size_t i = 0; i < watches_.size(); ++i) {
            const Access& access = task_.accesses[i];
            if (!is_watched(access)) continue;
            if (access.mode != Mode::reduce) look_for_edit(i, nullptr);
            const Region place = workplace_of(i);
            if (const std::span<std::byte> shadow = guarded_shadow(i); !shadow.empty()) {
                if (access.mode == Mode::reduce) access.particulars->copies->fill(0);
                poison_.spread(shadow.first(guard_bytes));
                poison_.spread(shadow.last(guard_bytes));
                const Region source = source_of(access);
                for (std::size_t row = 0; row < source.rows; ++row) {
                    std::ranges::copy(row_of(source, row),
                                      pointer_to(place.begin + offset_in_shadow(access, source, row)));
                }
                for (std::size_t row = 0; row + 1 < place.rows; ++row) poison_.spread(gap_after(place, row));
            }
            if (!is_for_device_ && access.writes && watches_[i].shadow)
                watches_[i].before.assign(access.data, access.data + access.bytes);
            for (std::size_t row = 0; is_overwritten(task_, access) && row < place.rows; ++row)
                poison_.spread(row_of(place, row), row * place.width);
        }
    });
}

void Inspection::verify() {
    for (std::size_t i = 0; has_begun_ && !task_.error && i < watches_.size(); ++i) {
        const Access& access = task_.accesses[i];
        if (!is_watched(access)) continue;
        if (watches_[i].shadow) {
            verify_shadow(i);
        } else if (!access.writes && !access.is_aliased() && !access.is_copied()) {
            look_for_edit(i, "of that input changed while it ran: it wrote there, or the program did");
        }
        if (is_overwritten(task_, access)) verify_written(i);
    }
    if (!task_.error) task_.error = finding_;
}

void Inspection::verify_shadow(std::size_t argument) {
    const Access& access = task_.accesses[argument];
    const std::span<std::byte> shadow = guarded_shadow(argument);
    if (const auto past = poison_.first_written(shadow.last(guard_bytes))) {
        report<ArgumentError>(argument, fmt::format("and it wrote past the end, to element {}",
                                                    (access.extent() + *past) / access.type->size));
    }
    if (poison_.first_written(shadow.first(guard_bytes)))
        report<ArgumentError>(argument, "and it wrote before the start");
    const Region place = workplace_of(argument);
    for (std::size_t row = 0; row + 1 < place.rows; ++row) {
        if (poison_.first_written(gap_after(place, row)))
            report<ArgumentError>(argument, fmt::format("and it wrote past the end of row {}", row));
    }
    if (const std::vector<std::byte>& before = watches_[argument].before; !before.empty()) {
        // The function or its children may have written the range itself, under a global name.
        for (std::size_t i = 0; i < before.size(); ++i) {
            if (access.data[i] != before[i]) shadow[guard_bytes + i] = access.data[i];
        }
    } else if (access.mode != Mode::reduce) {
        look_for_edit(argument, nullptr);
    }

    const Region source = source_of(access);
    for (std::size_t row = 0; row < source.rows; ++row) {
        const std::span<const std::byte> result =
            shadow.subspan(guard_bytes + offset_in_shadow(access, source, row), source.width);
        if (access.writes) {
            std::ranges::copy(result, row_of(source, row).begin());
        } else if (const auto written = std::ranges::mismatch(result, row_of(source, row)).in1;
                   written != result.end()) {
            const std::size_t element = (row * source.width + (written - result.begin())) / access.type->size;
            return report<ArgumentError>(argument,
                                         fmt::format("given as an input, but it wrote element {}: use inout", element));
        }
    }
}

void Inspection::verify_written(std::size_t argument) {
    const Region place = workplace_of(argument);
    Poison::Census census(poison_, task_.accesses[argument].type->size);
    for (std::size_t row = 0; row < place.rows; ++row) census.add(row_of(place, row));
    if (const std::optional<std::size_t> element = census.first_unwritten()) {
        report<ArgumentError>(argument,
                              fmt::format("given to overwrite, but it left element {} unwritten: use inout", *element));
    }
}

void Inspection::before_fold(std::size_t argument) {
    if (task_.accesses[argument].is_ordered()) look_for_edit(argument, nullptr);
    if (!task_.error) task_.error = finding_;
}

void Inspection::after_folds() {
    for (std::size_t i = 0; i < watches_.size(); ++i) {
        const Access& access = task_.accesses[i];
        Watch& watch = watches_[i];
        if (access.writes && task_.has_post() && watch.is_lent) {
            snapshots_.suspend(watch.owner, access.region());
        } else if (access.writes) {
            snapshots_.record(watch.owner, access.region());
        } else if (std::exchange(watch.is_lent, false)) {
            snapshots_.release(watch.owner, access.region());
        }
    }
}

} // namespace ceria::detail

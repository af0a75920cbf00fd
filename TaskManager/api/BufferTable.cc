#include "api/BufferTable.h"

#include "graph/Bundle.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace ceria::detail {

namespace {

bool has_home_in(const BufferState& buffer, const Task* parent) {
    return parent == nullptr || (buffer.maker == parent && !buffer.is_handed_over);
}

bool lends(const Task& parent, const Region& region, bool writes) {
    // A bundle names all its members' bytes, but cut into other ranges, so no one range need contain the region.
    if (parent.bundle() != nullptr) return true;
    return std::any_of(parent.accesses.begin(), parent.accesses.end(), [&](const Access& access) {
        return access.is_ordered() && access.mode != Mode::reduce && (access.writes || !writes) &&
               access.region().contains(region);
    });
}

std::string not_lent(const Task& parent, bool writes) {
    return fmt::format("part of a Buffer that {} neither made nor {}", describe(parent), writes ? "writes" : "names");
}

const BufferState::LiveView* conflict_with(const BufferState& buffer, const Region& region, bool writes,
                                           const Task* borrower) {
    const auto is_in_scope = [&](const BufferState::LiveView& view) { return view.borrower == borrower; };
    const BufferState::LiveView* const view = buffer.write_views.find(region, is_in_scope);
    return view == nullptr && writes ? buffer.read_views.find(region, is_in_scope) : view;
}

std::string conflict_text(const BufferState::LiveView& view) {
    return fmt::format("conflicts with a live view from {}: let that view end first", view.call);
}

constexpr const char* given_back = "a Buffer whose memory has been given back to the program";

/// Whether a task may run on the device whose memory a Buffer has adopted, through another back end than the memory's.
bool runs_on_other_side(const Task& task, const BufferState::Anchorage& anchorage) {
    if (!task.may_use_device() || (task.where.index != Where::any_index && task.where.index != anchorage.device))
        return false;
    const KernelEntry* const entry = entry_for(*task.kernel, anchorage.apis);
    return entry != nullptr && !entry->suits(anchorage.api);
}

/// The same for the task itself, or for a member of its bundle that names the Buffer.
bool cannot_reach(const Task& task, const BufferState& buffer) {
    const auto is_on_other_side = [&](const Task* one) { return runs_on_other_side(*one, *buffer.anchorage); };
    const Bundle* const bundle = task.bundle();
    if (bundle == nullptr) return is_on_other_side(&task);
    const auto is_at_fault = [&](const Bundle::Member& member) {
        return is_on_other_side(member.task) &&
               std::ranges::count(member.task->accesses, &buffer, &Access::buffer) != 0;
    };
    return std::ranges::any_of(bundle->one_of_each_command, is_on_other_side) &&
           std::ranges::any_of(bundle->members, is_at_fault);
}

} // namespace

void BufferTable::add(BufferState& buffer, Task* maker, BufferState::Guard guard) {
    const bool is_exclusive = guard == BufferState::Guard::guarded;
    buffer.is_handed_over = maker == nullptr;
    buffer.has_had_maker = maker != nullptr;
    if (!is_exclusive) buffer.guard.store(guard, std::memory_order_relaxed);
    if (!is_exclusive && maker == nullptr) return;
    const std::lock_guard lock(lock_);
    const auto after = buffers_.lower_bound(buffer.bytes.end());
    if (is_exclusive && after != buffers_.begin() && std::prev(after)->second->bytes.end() > buffer.bytes.begin) {
        throw UsageError("adopt was given bytes that belong to a Buffer already: use that one, or a slice of it");
    }
    if (is_exclusive) guard_bytes(buffer);
    if (maker == nullptr) return;
    maker->set(Task::made_buffer);
    made_by_[maker].insert(&buffer);
    buffer.maker = maker;
}

void BufferTable::forget_maker(const Task& maker) {
    const std::lock_guard lock(lock_);
    for (BufferState* buffer : made_by_[&maker]) buffer->maker = nullptr;
    made_by_.erase(&maker);
}

/// No other thread can name the Buffer yet.
void BufferTable::set_space(BufferState& buffer, Space& space) {
    buffer.space = &space;
    if (buffer.is_handed_over) buffer.unchecked_space.store(&space, std::memory_order_relaxed);
    ++count_;
}

void BufferTable::release_bytes(BufferState& buffer) {
    const std::lock_guard lock(lock_);
    forget_bytes(buffer);
}

void BufferTable::guard_bytes(BufferState& buffer) {
    buffers_.emplace(buffer.bytes.begin, &buffer);
    buffer.guard = BufferState::Guard::guarded;
    has_guarded_ = true;
    ++version_;
}

void BufferTable::set_unchecked(BufferState& buffer, bool is_unchecked) {
    if (buffer.unchecked_space.exchange(is_unchecked ? buffer.space : nullptr) != nullptr && !is_unchecked) ++version_;
}

void BufferTable::forget_bytes(BufferState& buffer) {
    buffer.guard = BufferState::Guard::none;
    buffer.claim = nullptr;
    const auto entry = buffers_.find(buffer.bytes.begin);
    if (entry != buffers_.end() && entry->second == &buffer) buffers_.erase(entry);
    if (buffers_.empty()) has_guarded_ = false;
}

Space* BufferTable::remove(BufferState& buffer) {
    std::unique_lock lock(lock_, std::defer_lock);
    // Otherwise the table has no pointer to it.
    if (buffer.guard != BufferState::Guard::hidden || buffer.has_had_maker) {
        lock.lock();
        forget_bytes(buffer);
        if (buffer.maker != nullptr) made_by_[std::exchange(buffer.maker, nullptr)].erase(&buffer);
    }
    if (buffer.space != nullptr) --count_;
    buffer.unchecked_space.store(nullptr, std::memory_order_relaxed);
    return std::exchange(buffer.space, nullptr);
}

[[gnu::noinline]] void BufferTable::check_range(Task& task, std::size_t argument) {
    Access& access = task.accesses[argument];
    if (access.buffer() == nullptr || access.buffer()->space == nullptr) return check_lent(task, argument);
    BufferState& buffer = *access.buffer();
    const InternalWork work = task.internal_work();
    const auto refuse = [&](const std::string& cause) {
        if (work == InternalWork::none)
            throw error_in<UsageError>(task, fmt::format("argument {} {}", argument + 1, cause));
        throw UsageError(fmt::format("the range{} {}", work == InternalWork::prefetch ? " of prefetch()" : "", cause));
    };
    const bool is_own = has_home_in(buffer, task.parent);
    if (is_own && buffer.is_given_back && work != InternalWork::set_through)
        refuse(fmt::format("is of {}", given_back));
    if (!is_own && !lends(*task.parent, access.region(), access.writes))
        refuse("is " + not_lent(*task.parent, access.writes));
    if (work == InternalWork::none || work == InternalWork::prefetch) {
        if (const auto* view = conflict_with(buffer, access.region(), access.writes, is_own ? nullptr : task.parent))
            refuse(conflict_text(*view));
    }
    if (is_own && buffer.anchorage && work == InternalWork::none) {
        if (cannot_reach(task, buffer)) {
            refuse(fmt::format("is the program's own {0} memory, which only {0} kernels can reach: copy it to another "
                               "Buffer with create_copy",
                               name_of(buffer.anchorage->api)));
        }
        // Core decides whether it must deliver what it writes, and nothing may follow it before that is known.
        if (access.writes) {
            task.more();
            task.may_relay = false;
        }
    }
    if (is_own) access.space = buffer.space;
    if (buffer.guard == BufferState::Guard::hidden && work == InternalWork::none && may_show_addresses(task))
        guard_bytes(buffer);
    if (task.parent == nullptr) buffer.is_handed_over = true;
    if (work == InternalWork::set_through && (task.places() & ~host_place) != 0) buffer.has_device_through = true;
    if (work == InternalWork::none && is_own && access.writes && buffer.has_device_through) {
        task.more().delivery.is_due = true;
        task.may_relay = false;
    }
    const bool is_plain = buffer.is_handed_over && !buffer.has_device_through && !buffer.anchorage &&
                          buffer.read_views.is_empty() && buffer.write_views.is_empty();
    set_unchecked(buffer, is_plain);
}

void BufferTable::check_lent(const Task& task, std::size_t argument) const {
    const Access& access = task.accesses[argument];
    for (auto entry = buffers_.lower_bound(access.end()); entry != buffers_.begin();) {
        const BufferState& buffer = *(--entry)->second;
        if (buffer.bytes.end() <= access.begin()) return;
        if (!access.region().meets(buffer.bytes)) continue;
        const Task* const maker = buffer.is_handed_over ? nullptr : buffer.maker;
        if (task.parent != nullptr && task.parent != maker && lends(*task.parent, access.region(), access.writes))
            continue;
        // A running task has adopted what was lent to it, and the tasks outside it are ordered by that loan.
        if (maker != nullptr && maker->state == Task::State::spawned && !task.descends_from(*maker)) continue;
        throw error_in<UsageError>(
            task, fmt::format("argument {} names a Buffer's bytes directly: pass the Buffer, or a slice or tile of it",
                              argument + 1));
    }
}

void BufferTable::add_view(BufferState& buffer, BufferState::LiveView view, const Task* parent) {
    const std::lock_guard lock(lock_);
    set_unchecked(buffer, false);
    if (buffer.guard == BufferState::Guard::hidden) guard_bytes(buffer);
    const char* const call = view.call;
    view.borrower = has_home_in(buffer, parent) ? nullptr : parent;
    if (view.borrower == nullptr && buffer.is_given_back)
        throw UsageError(fmt::format("{} was called on {}", call, given_back));
    if (view.borrower != nullptr && !lends(*parent, view.region, view.writes)) {
        throw UsageError(fmt::format("{} was called on {}", call, not_lent(*parent, view.writes)));
    }
    if (const BufferState::LiveView* live = conflict_with(buffer, view.region, view.writes, view.borrower)) {
        throw UsageError(fmt::format("{} {}", call, conflict_text(*live)));
    }
    (view.writes ? buffer.write_views : buffer.read_views).insert(view.region, address_of(view.identity), view);
}

void BufferTable::remove_view(BufferState& buffer, const Region& region, const void* identity) {
    const std::lock_guard lock(lock_);
    buffer.read_views.erase(region, address_of(identity));
    buffer.write_views.erase(region, address_of(identity));
}

bool BufferTable::is_at_home(const BufferState& buffer, const Task* parent) {
    const std::lock_guard lock(lock_);
    return has_home_in(buffer, parent);
}

} // namespace ceria::detail

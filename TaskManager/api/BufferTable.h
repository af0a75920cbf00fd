#pragma once

#include "graph/Region.h"
#include "graph/RegionIndex.h"
#include "graph/Task.h"
#include "memory/ForeignArenas.h"
#include "program/Api.h"
#include "support/SpinLock.h"
#include "support/SplitCount.h"

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

namespace ceria::detail {

/// One Buffer, shared by its handles and its unfinished tasks.
class BufferState : public std::enable_shared_from_this<BufferState> {
public:
    /// Whether tasks that name its bytes directly are refused.
    enum class Guard : std::uint8_t {
        none,
        hidden, ///< There is no need yet, since the program has not seen their address.
        guarded,
    };

    struct LiveView {
        const void* identity;
        Region region;
        bool writes;
        const Task* borrower; ///< The task to whose children the bytes are lent memory, or null.
        const char* call;     ///< That made it.
    };
    /// Of the program's own device memory.
    struct Anchorage {
        std::uint16_t device;
        Api api;
        ByApi<bool> apis; ///< All that the device has.
    };

    /// `storage` is null for the program's own host memory.
    BufferState(std::shared_ptr<Runtime> runtime, const Region& bytes, std::shared_ptr<void> storage);
    BufferState(const BufferState&) = delete;
    BufferState& operator=(const BufferState&) = delete;
    /// Core may be the caller, so it leaves the work to a message.
    ~BufferState();

    /// A task takes a count for each run of arguments that name it. The last to drop one, after `outlive_handles`, ends
    /// it.
    void add_task() { tasks_.add(); }
    void drop_tasks(std::uint64_t count) {
        if (tasks_.drop(count)) let_go();
    }
    /// For the last handle, before it goes.
    [[nodiscard]] bool has_tasks() const { return !tasks_.is_zero(); }
    void outlive_handles() {
        self_ = shared_from_this();
        if (tasks_.close()) let_go();
    }

    const std::shared_ptr<Runtime> runtime;
    const Region bytes;
    std::shared_ptr<void> storage;
    std::optional<Anchorage> anchorage; ///< It is set before any task names the Buffer.
    std::atomic<bool> is_given_back{false};

    /// Whether its memory is the program's, which may free that as soon as the last handle has gone.
    [[nodiscard]] bool borrows_memory() const { return !storage || (anchorage && !is_given_back); }

    bool has_had_maker = false;

    // These change only under the table's lock.
    std::atomic<Guard> guard{Guard::none};
    /// Null once that task is free. It has no count, since the task's exception may hold this Buffer.
    const Task* maker = nullptr;
    Space* space = nullptr;      ///< Null once the last handle has gone and no task needs it.
    bool is_handed_over = false; ///< A task outside its maker has named it.
    bool has_device_through = false;
    std::shared_ptr<const void> claim; ///< On the device memory that it has adopted.
    /// The same as `space` while the program's own tasks need no check: it is handed over, and has no view, no
    /// anchorage and no device to write through to. Otherwise it is null.
    std::atomic<Space*> unchecked_space{nullptr};
    RegionIndex<LiveView> read_views; ///< Numbered by their identities.
    RegionIndex<LiveView> write_views;

private:
    void let_go() { const std::shared_ptr<BufferState> last = std::move(self_); }

    SplitCount tasks_;
    std::shared_ptr<BufferState> self_;
};

/// A manager's Buffers, and the rules for who may name their bytes. Thread-safe.
class BufferTable {
public:
    [[nodiscard]] bool is_empty() const { return count_.load(std::memory_order_relaxed) == 0; }

    /// `maker` is the task among whose children it is made, or null. Throws `UsageError` if its bytes are to be
    /// `guarded` and another Buffer has some.
    void add(BufferState& buffer, Task* maker, BufferState::Guard guard);
    /// Call it before a task that has `made_buffer` is reused.
    void forget_maker(const Task& maker);
    /// Lets other tasks name its bytes directly, and other Buffers adopt them. Call it once its own tasks are done with
    /// them.
    void release_bytes(BufferState& buffer);
    void set_space(BufferState& buffer, Space& space);
    /// Returns its Space, or null if it has been removed already.
    Space* remove(BufferState& buffer);

    /// Checks a prepared task's ranges and tells them where their segments are, then calls `push`, all as one step
    /// against views. Throws `UsageError`.
    template <class Push>
    std::uint64_t admit(Task& task, Push push) {
        const std::lock_guard lock(lock_);
        if (!is_empty()) check(task);
        return push();
    }

    /// The same with no lock, for the usual task that nothing could refuse. Returns false for any other. The answer
    /// holds for as long as `version` stays what it was before the call.
    bool admits_at_a_glance(Task& task) const {
        if (is_empty()) return true;
        if (!is_programs_own(task)) return false;
        for (Access& access : task.accesses) {
            access.space = nullptr;
            if (!access.is_ordered()) continue;
            if (access.buffer() == nullptr) {
                if (has_guarded_.load(std::memory_order_relaxed)) return false;
            } else if ((access.space = unchecked_space_for(task, *access.buffer())) == nullptr) {
                return false;
            }
        }
        return true;
    }
    [[nodiscard]] std::uint64_t version() const { return version_.load(); }

    /// Throws `UsageError` if it conflicts with a live view, or `parent` may not use the bytes so.
    void add_view(BufferState& buffer, BufferState::LiveView view, const Task* parent);
    void remove_view(BufferState& buffer, const Region& region, const void* identity);

    /// Whether the children of `parent`, or the program if that is null, use the Buffer itself and not borrowed bytes.
    bool is_at_home(const BufferState& buffer, const Task* parent);

    ForeignArenas foreign_arenas;
    std::atomic<int> device_views{0}; ///< While there are any, the devices outlive the manager.

private:
    static bool is_programs_own(const Task& task) {
        return task.parent == nullptr && task.internal_work() == InternalWork::none;
    }
    /// Whether it could show the program where its ranges are in host memory.
    static bool may_show_addresses(const Task& task) {
        return (task.function != nullptr && !task.is_copy) || task.has_post();
    }
    static Space* unchecked_space_for(const Task& task, const BufferState& buffer) {
        const bool reveals = may_show_addresses(task) && buffer.guard == BufferState::Guard::hidden;
        return reveals ? nullptr : buffer.unchecked_space.load(std::memory_order_relaxed);
    }

    void check(Task& task) {
        for (Access& access : task.accesses) {
            access.space = nullptr;
            if (!access.is_ordered()) continue;
            if (is_programs_own(task) && access.buffer() != nullptr)
                access.space = unchecked_space_for(task, *access.buffer());
            if (access.space == nullptr) check_range(task, &access - task.accesses.data());
        }
    }
    void guard_bytes(BufferState& buffer);
    void forget_bytes(BufferState& buffer);
    void set_unchecked(BufferState& buffer, bool is_unchecked);
    void check_range(Task& task, std::size_t argument);
    void check_lent(const Task& task, std::size_t argument) const;

    std::atomic<std::uint64_t> version_{0};
    std::atomic<bool> has_guarded_{false}; ///< `buffers_` is not empty.
    alignas(cache_line) std::atomic<std::size_t> count_{0};
    alignas(cache_line) SpinLock lock_;
    std::map<std::uintptr_t, BufferState*> buffers_; ///< Those that are guarded, by first byte.
    std::map<const Task*, std::set<BufferState*>> made_by_;
};

} // namespace ceria::detail

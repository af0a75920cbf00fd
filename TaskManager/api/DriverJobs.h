#pragma once

#include "support/SpinLock.h"
#include "support/ThreadPool.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

namespace ceria::detail {

class Core;
class GpuScheduler;
class Runtime;
struct Growth;
struct KernelEntry;
struct TaskList;

/// Gives a manager's work to the threads that call drivers, and posts their answers to Core. It knows whether any is in
/// a driver, and can hold new work back, which `exit` needs before it tears the drivers down.
class DriverJobs {
public:
    /// Counts one of the program's own threads as being in a driver. It first waits while the jobs are held.
    class Visit {
    public:
        explicit Visit(DriverJobs& jobs);
        Visit(const Visit&) = delete;
        Visit& operator=(const Visit&) = delete;
        ~Visit() { --jobs_.preparations_; }

    private:
        DriverJobs& jobs_;
    };

    explicit DriverJobs(Runtime& runtime);

    /// Finishes the jobs under way, and joins the threads.
    void stop();

    // For Core's holder. The first four are those of `Dispatcher`.
    void find_devices();
    void build(std::uint16_t device, const KernelEntry& kernel);
    void grow(const Growth& growth);
    void send(TaskList& list);
    /// Frees what an idle device has set aside.
    void trim(std::uint16_t device);
    /// Builds the merged modules that a device wishes for.
    void merge(std::uint16_t device);
    /// Starts the jobs that were held.
    void resume();

    // For any thread.
    /// Any job that `is_busy` does not show after this call waits until `deadline`.
    void hold_until(Clock::time_point deadline) { held_until_ = deadline; }
    /// A straggler counts as a list.
    void list_answered();
    /// Wakes the thread of the device that got the last list, once for each list.
    void rouse_last_device();
    [[nodiscard]] bool is_held() const { return held_until_.load() != not_held; }
    /// Whether a driver is loading, or a program is being built.
    [[nodiscard]] bool is_preparing() const { return preparations_ != 0; }
    [[nodiscard]] const std::atomic<int>& preparations() const { return preparations_; }
    /// Whether it `is_preparing`, or a device has a list.
    [[nodiscard]] bool is_busy() const { return is_preparing() || unanswered_lists_ != 0; }

private:
    using Answer = std::function<void(Core&, const std::exception_ptr&)>;
    static constexpr Clock::time_point not_held = Clock::time_point::min();

    template <class Count>
    bool try_start(std::atomic<Count>& under_way);
    void run(ThreadPool& threads, std::function<void()> step, const Answer& answer);
    void put_off(std::function<void()> job);
    void sleep_while_held() const;

    Runtime& runtime_;
    std::atomic<int> preparations_{0};
    std::atomic<Clock::time_point> held_until_{not_held};
    std::vector<std::function<void()>> held_;
    std::atomic<std::size_t> unanswered_lists_{0};
    std::atomic<bool> has_new_program_{false}; ///< One has been built since the last answer to a list.
    ThreadPool builders_;
    ThreadPool allocator_{1}; ///< Makes arenas, which must not queue behind builds.
    ThreadPool merger_{1};    ///< No task waits for its builds, so they must hold up no others.
    /// Every spawner reads it.
    alignas(cache_line) std::atomic<GpuScheduler*> last_scheduler_{nullptr};
};

} // namespace ceria::detail

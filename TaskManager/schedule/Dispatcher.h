#pragma once

#include <cstdint>

namespace ceria::detail {

struct KernelEntry;
struct Task;
struct TaskList;

/// Where Core's decisions go. No call may block or re-enter Core: each answer comes later, as a message.
class Dispatcher {
public:
    /// Has a CPU or I/O worker do the task's `step`. The answer is `Core::returned`.
    virtual void run_on_host(Task& task) = 0;
    /// The answer is `Core::devices_found`.
    virtual void find_devices() = 0;
    /// Builds the kernel's program, opening the device if need be. The answer is `Core::built`.
    virtual void build(std::uint16_t device, const KernelEntry& kernel) = 0;
    /// The answer is `Core::replied`.
    virtual void send(TaskList& list) = 0;
    /// Makes the task's end visible. Core does not touch it again.
    virtual void publish_end(Task& task) = 0;
    /// Something that a sleeping thread may be waiting for has happened.
    virtual void wake_waiters() = 0;

protected:
    ~Dispatcher() = default;
};

} // namespace ceria::detail

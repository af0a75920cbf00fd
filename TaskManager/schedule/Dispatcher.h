#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ceria::detail {

class BufferState;
struct Growth;
struct KernelEntry;
struct Task;
struct TaskList;

/// Where Core's decisions go. No call may block or re-enter Core: each answer comes later, as a message.
class Dispatcher {
public:
    /// Has a CPU or I/O worker do the task's `phase`. The answer is `Core::returned`.
    virtual void run_on_host(Task& task) = 0;
    /// The answer is `Core::devices_found`.
    virtual void find_devices() = 0;
    /// Opens the device if need be, and builds the kernel's program if it has one. The answer is `Core::built`.
    virtual void build(std::uint16_t device, const KernelEntry& kernel) = 0;
    /// The answer is `Core::grown`.
    virtual void grow(const Growth& growth) = 0;
    /// Some of an open device's memory has become free though no list has run. `Core::trim` follows if it stays idle.
    virtual void watch_for_idleness(std::uint16_t device) = 0;
    /// Has another thread let go of a Buffer's memory.
    virtual void dispose(std::shared_ptr<void> storage) = 0;
    /// May take the memory of a Buffer of that many bytes, if it can use zeros.
    virtual void offer_zeros(std::shared_ptr<void>& /*storage*/, std::size_t /*bytes*/) {}
    /// The answer is `Core::replied`, after `Core::enqueued` if the list `has_natives`. Each of its stragglers has one
    /// too.
    virtual void send(TaskList& list) = 0;
    /// Makes the task's end visible. Core does not touch it again.
    virtual void publish_end(Task& task) = 0;
    /// Gives up counts of a Buffer that were taken from tasks.
    virtual void drop_counts(BufferState& buffer, std::uint64_t count) = 0;
    /// Something that a sleeping thread may be waiting for has happened. `subject` is the task or the group that it has
    /// happened to, or null.
    virtual void wake_waiters(const void* subject) = 0;

protected:
    ~Dispatcher() = default;
};

} // namespace ceria::detail

#pragma once

#include "gpu/Interop.h"
#include "support/Bytes.h"

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace ceria::test {

/// A queue of the program's on a scripted device. Its work runs as late as it may, so a missing wait gives wrong bytes.
class ScriptedStream {
public:
    explicit ScriptedStream(std::string_view backend = "OpenCL", int device = 0) : queue{backend, this, device} {}

    /// Returns how many steps it has been given.
    std::size_t add(std::function<void()> step) {
        const std::lock_guard lock(mutex_);
        steps_.push_back(std::move(step));
        return steps_.size();
    }

    /// For the device's thread, or for any once the device is idle.
    void run_until(std::size_t count = SIZE_MAX) {
        for (std::unique_lock lock(mutex_); done_ < std::min(count, steps_.size()); lock.lock()) {
            const std::function<void()> step = std::exchange(steps_[done_++], nullptr);
            lock.unlock();
            step();
        }
    }

    const detail::ProgramQueue queue;

private:
    std::mutex mutex_;
    std::deque<std::function<void()>> steps_;
    std::size_t done_ = 0;
};

/// A scripted device's side of those. The program's device memory is any host memory.
class ScriptedInterop final : public detail::Interop {
public:
    struct Hooks {
        std::function<void(std::uint32_t arena, std::byte* base, std::size_t bytes)> attach;
        std::function<std::byte*(detail::DeviceAddress)> locate;
        /// Gives what runs the commands that are on the run queue now.
        std::function<std::function<void()>()> mark_run_queue;
    };

    ScriptedInterop(int device, Hooks hooks) : device_(device), hooks_(std::move(hooks)) {}

    [[nodiscard]] bool has(const detail::ProgramQueue& queue) const override { return queue.card == device_; }
    void check_queue(const detail::ProgramQueue& /*queue*/) const override {}

    Attached attach(std::uint32_t arena, detail::DeviceSpot memory, std::uint64_t bytes, bool /*is_const*/) override {
        const std::uintptr_t address = detail::address_of(memory.memory);
        const std::size_t offset = address % detail::widest_alignment;
        hooks_.attach(arena, detail::pointer_to(address - offset), offset + bytes);
        return {{arena, offset}, {0, address, bytes}, nullptr};
    }
    [[nodiscard]] detail::DeviceSpot locate(detail::DeviceAddress address) const override {
        return {hooks_.locate(address)};
    }

    void follow(const detail::ProgramQueue& queue) override {
        auto& stream = *static_cast<ScriptedStream*>(queue.handle);
        const std::size_t count = stream.add([] {});
        const std::lock_guard lock(mutex_);
        fences_.emplace_back(&stream, count);
    }
    void lead(const detail::ProgramQueue& queue) override {
        auto& stream = *static_cast<ScriptedStream*>(queue.handle);
        stream.add(hooks_.mark_run_queue());
        stream.add(fences());
    }
    void await_program() override { fences()(); }

    /// Gives what runs all that the device has been told to follow so far.
    std::function<void()> fences() {
        const std::lock_guard lock(mutex_);
        return [fences = fences_] {
            for (const auto& [stream, count] : fences) stream->run_until(count);
        };
    }

private:
    int device_;
    Hooks hooks_;
    std::mutex mutex_;
    std::vector<std::pair<ScriptedStream*, std::size_t>> fences_;
};

} // namespace ceria::test

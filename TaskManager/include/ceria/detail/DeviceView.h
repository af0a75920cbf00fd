#pragma once

// What <ceria/cuda.h> and <ceria/opencl.h> share for device memory that passes between the program and Ceria.

#include <ceria/Buffer.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Type.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ceria {

class TaskManager;

namespace detail {

/// A stream or a command queue of the program's.
struct ProgramQueue {
    std::string_view backend;
    void* handle = nullptr;
    /// CUDA's number for the card whose default stream is meant. With none, that is the thread's current card.
    std::optional<int> card = {};
    /// On CUDA: the work that Ceria must follow may be on any stream of the card, and this one may be gone by then.
    bool stands_for_all = false;
};

/// A byte of device memory as its back end names it: a pointer, or a buffer and an offset.
struct DeviceSpot {
    void* memory = nullptr;
    std::size_t offset = 0;
};

/// The program's hold on some of a Buffer in device memory.
class DeviceHold {
public:
    DeviceHold() = default;
    DeviceHold(std::shared_ptr<void> hold, DeviceSpot spot, std::size_t bytes)
        : hold_(std::move(hold)), spot_(spot), bytes_(bytes) {}
    DeviceHold(DeviceHold&& other) noexcept { *this = std::move(other); }
    DeviceHold& operator=(DeviceHold&& other) noexcept {
        hold_ = std::move(other.hold_);
        spot_ = std::exchange(other.spot_, {});
        bytes_ = std::exchange(other.bytes_, 0);
        return *this;
    }
    ~DeviceHold() = default;

    [[nodiscard]] DeviceSpot spot() const { return spot_; }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    std::shared_ptr<void> hold_;
    DeviceSpot spot_;
    std::size_t bytes_ = 0;
};

// The work behind `adopt`, `read_on`, `write_on` and `give_back`. A null handle is an empty Buffer.
/// Sets `data` to the host address by which tasks name the first element.
CERIA_API std::shared_ptr<BufferState> adopt_device_memory(TaskManager& manager, DeviceSpot memory, std::size_t count,
                                                           const Type& type, bool is_const, const ProgramQueue& queue,
                                                           void*& data);
CERIA_API DeviceHold open_device_view(const std::shared_ptr<BufferState>& handle, Bytes bytes, std::size_t alignment,
                                      bool writes, const ProgramQueue& queue);
CERIA_API void give_back_device_memory(const std::shared_ptr<BufferState>& handle, Bytes bytes,
                                       const ProgramQueue& queue);

/// CUDA's number for the card whose memory the Buffer has adopted, or else for the manager's first, if it has one.
CERIA_API std::optional<int> cuda_card_for(TaskManager& manager, const BufferState* handle);

template <class T>
Buffer<T> adopt_on(TaskManager& manager, DeviceSpot memory, std::size_t count, const ProgramQueue& queue) {
    check_buffer_element<T>();
    void* data = nullptr;
    auto handle =
        adopt_device_memory(manager, memory, count, type_of<std::remove_const_t<T>>, std::is_const_v<T>, queue, data);
    return Insider::make<Buffer<T>>(std::move(handle), static_cast<T*>(data), count);
}

template <bool writes, class T>
DeviceHold view_on(const Buffer<T>& buffer, const ProgramQueue& queue) {
    static_assert(!writes || !std::is_const_v<T>, "A Buffer of const elements has no write_on().");
    const auto range = Insider::range_of(buffer);
    return open_device_view(range.buffer, std::as_bytes(std::span(range.data, range.count)), alignof(T), writes, queue);
}

template <class T>
void give_back_on(Buffer<T>& buffer, const ProgramQueue& queue) {
    const auto range = Insider::range_of(buffer);
    give_back_device_memory(range.buffer, std::as_bytes(std::span(range.data, range.count)), queue);
    buffer = {};
}

} // namespace detail

} // namespace ceria

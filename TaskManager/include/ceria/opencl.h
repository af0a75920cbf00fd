#pragma once

// What a native function for OpenCL takes, and how device memory passes between the program's queues and Buffers.

#ifndef CL_TARGET_OPENCL_VERSION
#ifdef CL_HPP_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION CL_HPP_TARGET_OPENCL_VERSION
#else
#define CL_TARGET_OPENCL_VERSION 120
#endif
#endif
#include <CL/cl.h>

#include <ceria/detail/DeviceView.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Native.h>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ceria {

/// A device's in-order queue for kernels. The handles stay the same, and valid, until the manager ends.
///
/// A native function enqueues on `queue` and returns without waiting. Its task ends when those commands have.
struct OpenClQueue {
    static constexpr std::string_view backend = "OpenCL"; ///< As `DeviceInfo::has_backend` takes it.

    cl_command_queue queue = nullptr; ///< Ceria releases all three.
    cl_context context = nullptr;     ///< The queue's.
    cl_device_id device = nullptr;    ///< The queue's.
};

/// An argument's place on the device, for the commands of this call.
///
/// All sizes count elements. A range that is no tile is one row. `OpenClRange<std::byte>` takes elements of any type.
template <class T>
struct OpenClRange {
    cl_mem memory = nullptr; ///< Null for an empty range.
    std::size_t offset = 0;  ///< Of the first element, in `memory`.
    std::size_t rows = 0;    ///< Of a tile, else 1.
    std::size_t cols = 0;    ///< The elements in a row.
    std::size_t ld = 0;      ///< From one row's start to the next on the device, where it may differ from the host's.

    /// The number of elements.
    [[nodiscard]] std::size_t size() const { return rows * cols; }
};

/// A command queue's hold on some of a Buffer, from `read_on` or `write_on`. It keeps the Buffer and its device memory
/// alive, and conflicts with tasks and views as a `View` does.
///
/// When it ends, later tasks follow all that is on the queue by then, so the queue must outlive it.
template <class T>
class OpenClView {
public:
    /// A view of nothing. Assigning it to another ends that one.
    OpenClView() = default;

    /// The buffer that has the elements. Unless it is the program's own, the rest of it holds other data.
    [[nodiscard]] cl_mem memory() const { return static_cast<cl_mem>(hold_.spot().memory); }
    /// Of the first element in `memory`, in bytes.
    [[nodiscard]] std::size_t byte_offset() const { return hold_.spot().offset; }
    /// The number of elements.
    [[nodiscard]] std::size_t size() const { return hold_.bytes() / sizeof(T); }

private:
    friend detail::Insider;

    explicit OpenClView(detail::DeviceHold hold) : hold_(std::move(hold)) {}

    detail::DeviceHold hold_;
};

/// A Buffer of the first `count` elements of the program's own buffer or sub-buffer, with no copy. Its tasks follow
/// all that is on `queue` now. Ceria retains the buffer, and never evicts it. See `Config::opencl_context`.
///
/// Throws `UsageError` for a buffer or a queue of another context, for a count that leaves the buffer, for flags that
/// bar the host or the tasks from it, and for bytes that another Buffer has.
template <class T>
[[nodiscard]] Buffer<T> adopt(TaskManager& manager, cl_mem memory, std::size_t count, cl_command_queue queue) {
    return detail::adopt_on<T>(manager, {memory}, count, {OpenClQueue::backend, queue});
}

/// Lends the elements to the commands that `queue` gets from now on, which follow the earlier tasks that write them.
/// It returns once those are with the driver. Throws `Skipped` if a failure has marked any.
template <class T>
[[nodiscard]] OpenClView<const T> read_on(const Buffer<T>& buffer, cl_command_queue queue) {
    return detail::Insider::make<OpenClView<const T>>(detail::view_on<false>(buffer, {OpenClQueue::backend, queue}));
}

/// The same for commands that may change them, and so follow every earlier task on them.
template <class T>
[[nodiscard]] OpenClView<T> write_on(const Buffer<T>& buffer, cl_command_queue queue) {
    return detail::Insider::make<OpenClView<T>>(detail::view_on<true>(buffer, {OpenClQueue::backend, queue}));
}

/// Ends an adoption as `write_on` begins a view, without the wait for its tasks that dropping the last handle has. The
/// memory is then the queue's to use. Any other handle to it can only be dropped.
template <class T>
void give_back(Buffer<T>&& buffer, cl_command_queue queue) {
    detail::give_back_on(buffer, {OpenClQueue::backend, queue});
}

/// Throws `DeviceError`, or `OutOfMemory`, with the names of the call and the status, unless that is `CL_SUCCESS`.
CERIA_API void check_opencl(cl_int status, const char* call);

namespace detail {

template <class T>
struct NativeFeed<OpenClRange<T>> {
    static constexpr NativeParameter parameter{&type_of<std::remove_cv_t<T>>, true, !std::is_const_v<T>};

    static OpenClRange<T> from(const NativeArgument& range) {
        return {static_cast<cl_mem>(range.memory), range.offset / sizeof(T), range.rows, range.width / sizeof(T),
                range.pitch / sizeof(T)};
    }
};

} // namespace detail

} // namespace ceria

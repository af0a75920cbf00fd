#pragma once

// What a native function for CUDA takes, and how device memory passes between the program's streams and Buffers. It
// needs none of CUDA's headers.

#include <ceria/detail/DeviceView.h>
#include <ceria/detail/Native.h>

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>
#include <type_traits>
#include <typeindex>
#include <utility>

struct CUstream_st;

namespace ceria {

/// A card's stream for kernels. It stays the same, and valid, until the manager ends.
///
/// A native function is called with the card's primary context current, so the runtime API and libraries work as after
/// `cudaSetDevice(device)`. It enqueues on `stream` and returns without waiting. Its task ends when that work has.
struct CudaStream {
    static constexpr std::string_view backend = "CUDA"; ///< As `DeviceInfo::has_backend` takes it.
    /// For `own` alone.
    using Kept = std::map<std::type_index, std::shared_ptr<void>>;

    CUstream_st* stream = nullptr; ///< A `cudaStream_t`. It does not synchronise with the default stream.
    int device = 0;                ///< CUDA's own number for the card.
    Kept* kept = nullptr;          ///< For `own` alone.
    /// It is one of the streams on which recordings call `capturable` functions. What is captured there cannot allocate
    /// memory, so an object of `own` should take its workspace when it is made.
    bool may_be_captured = false;

    /// This worker's one `T`, such as a library's handle, which the first call makes as `T(*this)`. It is destroyed
    /// with the context current, before the stream is.
    template <class T>
    [[nodiscard]] T& own() const {
        std::shared_ptr<void>& object = (*kept)[typeid(T)];
        if (!object) object = std::make_shared<T>(*this);
        return *static_cast<T*>(object.get());
    }
};

/// An argument's place on the card, for the work of this call.
///
/// All sizes count elements. A range that is no tile is one row. `CudaRange<std::byte>` takes elements of any type.
template <class T>
struct CudaRange {
    T* data = nullptr;    ///< A device pointer, aligned to 128 bytes. Null for an empty range.
    std::size_t rows = 0; ///< Of a tile, else 1.
    std::size_t cols = 0; ///< The elements in a row.
    std::size_t ld = 0;   ///< From one row's start to the next on the card, where it may differ from the host's.

    /// The number of elements.
    [[nodiscard]] std::size_t size() const { return rows * cols; }
};

/// A stream's hold on some of a Buffer, from `read_on` or `write_on`. It keeps the Buffer and its device memory alive,
/// and conflicts with tasks and views as a `View` does.
///
/// When it ends, later tasks follow all that is on the stream by then, so the stream must outlive it.
template <class T>
class CudaView {
public:
    /// A view of nothing. Assigning it to another ends that one.
    CudaView() = default;

    /// The first element, as a device pointer.
    [[nodiscard]] T* data() const { return static_cast<T*>(hold_.spot().memory); }
    /// The number of elements.
    [[nodiscard]] std::size_t size() const { return hold_.bytes() / sizeof(T); }

private:
    friend detail::Insider;

    explicit CudaView(detail::DeviceHold hold) : hold_(std::move(hold)) {}

    detail::DeviceHold hold_;
};

/// A Buffer of `count` elements in the program's own device memory, with no copy. Its tasks follow all that is on
/// `stream` now. Ceria neither evicts nor frees the memory, which must outlive the handles.
///
/// Throws `UsageError` for host memory, for memory or a stream of another card or context, for a count that leaves the
/// allocation, and for bytes that another Buffer has.
template <class T>
[[nodiscard]] Buffer<T> adopt(TaskManager& manager, T* data, std::size_t count, CUstream_st* stream) {
    return detail::adopt_on<T>(manager, {const_cast<std::remove_const_t<T>*>(data)}, count,
                               {CudaStream::backend, stream});
}

/// Lends the elements to the work that `stream` gets from now on, which follows the earlier tasks that write them. It
/// returns once those are with the driver. Throws `Skipped` if a failure has marked any.
template <class T>
[[nodiscard]] CudaView<const T> read_on(const Buffer<T>& buffer, CUstream_st* stream) {
    return detail::Insider::make<CudaView<const T>>(detail::view_on<false>(buffer, {CudaStream::backend, stream}));
}

/// The same for work that may change them, and so follows every earlier task on them.
template <class T>
[[nodiscard]] CudaView<T> write_on(const Buffer<T>& buffer, CUstream_st* stream) {
    return detail::Insider::make<CudaView<T>>(detail::view_on<true>(buffer, {CudaStream::backend, stream}));
}

/// Ends an adoption as `write_on` begins a view, without the wait for its tasks that dropping the last handle has. The
/// memory is then the stream's to use or free. Any other handle to it can only be dropped.
template <class T>
void give_back(Buffer<T>&& buffer, CUstream_st* stream) {
    detail::give_back_on(buffer, {CudaStream::backend, stream});
}

namespace detail {

template <class T>
struct NativeFeed<CudaRange<T>> {
    static constexpr NativeParameter parameter{&type_of<std::remove_cv_t<T>>, true, !std::is_const_v<T>};

    static CudaRange<T> from(const NativeArgument& range) {
        return {static_cast<T*>(range.memory), range.rows, range.width / sizeof(T), range.pitch / sizeof(T)};
    }
};

} // namespace detail

} // namespace ceria

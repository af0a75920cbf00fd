#pragma once

#include <ceria/View.h>
#include <ceria/Where.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Range.h>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria {

namespace detail {

using Bytes = std::span<const std::byte>;

[[noreturn]] CERIA_API void refuse_slice(std::size_t size, std::size_t first, std::size_t count);
inline void check_slice(std::size_t size, std::size_t first, std::size_t count) {
    if (first > size || count > size - first) refuse_slice(size, first, count);
}

// The work behind Buffer's members of these names. A null handle is an empty Buffer.
CERIA_API std::shared_ptr<void> open_view(const std::shared_ptr<BufferState>& handle, Bytes bytes, bool writes);
CERIA_API void write_through(BufferState* handle, Bytes bytes, std::span<const Where> places);
CERIA_API void prefetch(BufferState* handle, Bytes bytes, Where where);

template <class T>
auto check_buffer_element() {
    static_assert(std::is_trivially_copyable_v<T>, "A Buffer holds trivially copyable elements.");
}

} // namespace detail

/// A counted handle to elements that stay on the devices across waits, or to a slice of them. It comes from
/// `TaskManager::allocate` or `adopt`, and is given to tasks like any range. Only stale bytes ever move.
template <class T>
class Buffer {
public:
    /// It is const if the adopted elements are.
    using element_type = T;

    /// A Buffer of no elements.
    Buffer() = default;
    /// Another handle to the same elements.
    Buffer(const Buffer&) = default;
    /// Leaves `other` empty.
    Buffer(Buffer&& other) noexcept
        : handle_(std::move(other.handle_)), data_(std::exchange(other.data_, nullptr)),
          size_(std::exchange(other.size_, 0)) {}
    /// Drops this handle, and takes the other.
    Buffer& operator=(Buffer other) noexcept {
        std::swap(handle_, other.handle_);
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }
    /// If it is the last handle to an array of the program's own, it waits for the tasks on that.
    ~Buffer() = default;

    /// The number of elements.
    [[nodiscard]] std::size_t size() const { return size_; }
    /// Whether it has no elements.
    [[nodiscard]] bool empty() const { return size_ == 0; }

    /// Another handle, to `count` of these elements. Throws `UsageError` if they are not all there.
    [[nodiscard]] Buffer slice(std::size_t first, std::size_t count) const {
        detail::check_slice(size_, first, count);
        return {handle_, data_ + first, count};
    }

    /// Waits for the earlier tasks that write the elements, and brings them to the host. Throws `Skipped`, which has
    /// the cause, if a failure has marked any.
    [[nodiscard]] View<const T> read() const { return view<const T>(); }

    /// Waits for every earlier task on the elements, and brings them to the host to be changed. Their device copies
    /// and their marks are dropped. If a device has lost some and no error has said so yet, it throws that, once.
    [[nodiscard]] View<T> write() const {
        static_assert(!std::is_const_v<T>, "A Buffer of const elements has no write().");
        return view<T>();
    }

    /// Has each task spawned from now on copy what it writes of these elements to `places` before it ends: `HOST`,
    /// `gpu(i)`, or `GPU_ANY` for every device. It replaces the earlier choice, so `{}` ends it. Throws `NoWorker` for
    /// a device that is not there.
    void write_through(std::initializer_list<Where> places) const { write_through(std::span(places)); }
    /// The same, for places that are chosen at run time.
    void write_through(std::span<const Where> places) const { detail::write_through(handle_.get(), bytes(), places); }

    /// Starts to copy the elements to one such place once the earlier tasks have written them, and returns at once.
    void prefetch(Where where) const { detail::prefetch(handle_.get(), bytes(), where); }

private:
    friend detail::Insider;

    Buffer(std::shared_ptr<detail::BufferState> handle, T* data, std::size_t size)
        : handle_(std::move(handle)), data_(data), size_(size) {}

    [[nodiscard]] detail::Bytes bytes() const { return std::as_bytes(std::span(data_, size_)); }

    template <class U>
    [[nodiscard]] View<U> view() const {
        return detail::Insider::make<View<U>>(std::span<U>(data_, size_),
                                              detail::open_view(handle_, bytes(), !std::is_const_v<U>));
    }

    std::shared_ptr<detail::BufferState> handle_;
    T* data_ = nullptr;
    std::size_t size_ = 0;
};

namespace detail {
template <class T>
inline constexpr bool is_handle<Buffer<T>> = true;
template <class T>
inline constexpr bool is_buffer<Buffer<T>> = true;
} // namespace detail

} // namespace ceria

#pragma once

#include <ceria/detail/Type.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>

namespace ceria {

namespace detail {

enum class Mode : std::uint8_t { value, in, inout, overwrite, local };

/// An argument as the program gives it: `count` objects of `type`, at `data`.
struct Argument {
    const void* data = nullptr;
    std::size_t count = 0;
    const Type* type = nullptr;
    Mode mode = Mode::value;
    bool is_writable = false;
};

template <class R>
concept Contiguous = requires(R& range) {
    std::data(range);
    std::size(range);
};

template <class R>
concept Container = requires(R& range) {
    std::begin(range);
    std::end(range);
};

template <Mode mode, class T>
Argument elements(T* data, std::size_t count) {
    static_assert(!std::is_void_v<T>, "A range needs an element type: cast the pointer, to std::byte* if need be.");
    static_assert(mode == Mode::in || !std::is_const_v<T>, "A task cannot write a range of const elements.");
    return {data, count, &type_of<std::remove_cv_t<T>>, mode, !std::is_const_v<T>};
}

template <Mode mode, class R>
Argument range(R&& range) {
    using Plain = std::remove_cvref_t<R>;
    static_assert(!std::is_pointer_v<Plain>, "A pointer needs a count: write in(pointer, count).");
    static_assert(std::is_lvalue_reference_v<R> || std::is_pointer_v<Plain> ||
                      std::ranges::enable_borrowed_range<Plain>,
                  "A temporary would be gone before the task runs: give it a name that outlives the task.");
    if constexpr (Contiguous<R>) {
        return elements<mode>(std::data(range), std::size(range));
    } else {
        return elements<mode>(std::addressof(range), 1);
    }
}

/// The result points at `given`, so it lasts as long as the call of `create_task`.
template <class T>
Argument to_argument(const T& given) {
    if constexpr (std::is_same_v<T, Argument>) {
        return given;
    } else {
        static_assert(!Container<const T>, "A container needs a mode: wrap it in in(), inout() or overwrite().");
        static_assert(!std::is_pointer_v<T>, "A pointer needs a mode and a count: write in(pointer, count).");
        static_assert(std::is_trivially_copyable_v<T> || Container<const T>,
                      "A value must be trivially copyable: pass this object with in(), or capture it in a callable.");
        static_assert(alignof(T) <= 128, "A value may be aligned to 128 bytes at most.");
        return {std::addressof(given), 1, &type_of<T>, Mode::value, false};
    }
}

} // namespace detail

// A range is a contiguous container, a span, one object, or a pointer and a count. It is lent to Ceria from `spawn`
// until the last task that names it has ended: until then the program neither frees nor changes it, and reads it
// only if no task writes it.

/// A range that the task reads.
template <class R>
detail::Argument in(R&& range) {
    return detail::range<detail::Mode::in>(std::forward<R>(range));
}
template <class T>
detail::Argument in(T* data, std::size_t count) {
    return detail::elements<detail::Mode::in>(data, count);
}

/// A range that the task may read and write. Bytes that it leaves alone keep their value.
template <class R>
detail::Argument inout(R&& range) {
    return detail::range<detail::Mode::inout>(std::forward<R>(range));
}
template <class T>
detail::Argument inout(T* data, std::size_t count) {
    return detail::elements<detail::Mode::inout>(data, count);
}

/// A range whose every byte the task promises to write. Its old contents are not uploaded.
template <class R>
detail::Argument overwrite(R&& range) {
    return detail::range<detail::Mode::overwrite>(std::forward<R>(range));
}
template <class T>
detail::Argument overwrite(T* data, std::size_t count) {
    return detail::elements<detail::Mode::overwrite>(data, count);
}

/// Scratch memory of `count` elements for each work-group, with no initial value. It feeds a kernel's `local`
/// pointer. A CPU function takes it as a span, or leaves out all such parameters.
template <class T>
detail::Argument local(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 128,
                  "Local memory holds trivially copyable elements, aligned to 128 bytes at most.");
    return {nullptr, count, &detail::type_of<std::remove_cv_t<T>>, detail::Mode::local, true};
}

} // namespace ceria

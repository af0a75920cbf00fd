#pragma once

#include <ceria/detail/Range.h>
#include <ceria/detail/Refusal.h>
#include <ceria/detail/Type.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

namespace ceria {

namespace detail {

class Reducer;

enum class Mode : std::uint8_t { value, in, inout, overwrite, reduce, local, scratch };

/// An argument as the program gives it: `count` objects of `type`, at `data`.
struct Argument {
    const void* data = nullptr;
    std::size_t count = 0;
    const Type* type = nullptr;
    Mode mode = Mode::value;
    bool is_writable = false;
    bool commutes = false; ///< Only with `inout`.
    BufferState* buffer = nullptr;
    const std::shared_ptr<const Reducer>* reducer = nullptr;
    Grid grid = {};
};

struct BufferArgument : Argument {
    std::shared_ptr<BufferState> handle = nullptr;
};

struct Reduction {
    BufferArgument range;
    std::shared_ptr<const Reducer> reducer;
};

template <Mode mode, class T>
auto elements(const Range<T>& range) {
    static_assert(mode == Mode::in || !std::is_const_v<T>, "A task cannot write a range of const elements.");
    return Argument{range.data, range.count, &type_of<std::remove_cv_t<T>>, mode, !std::is_const_v<T>, false, nullptr,
                    nullptr,    range.grid};
}

template <Mode mode, class T>
auto elements(BufferRange<T> range) {
    BufferArgument argument{elements<mode>(static_cast<const Range<T>&>(range)), std::move(range.buffer)};
    argument.buffer = argument.handle.get();
    return argument;
}

/// The two arguments of a copy.
template <class From, class To>
auto ends_of_copy(From&& from, To&& to) {
    auto source = range_of(std::forward<From>(from));
    auto target = range_of(std::forward<To>(to));
    using Element = std::remove_cvref_t<decltype(*target.data)>;
    static_assert(std::is_same_v<std::remove_cvref_t<decltype(*source.data)>, Element> &&
                      std::is_trivially_copyable_v<Element>,
                  "A copy needs the same trivially copyable elements at both ends.");
    return std::pair(elements<Mode::in>(std::move(source)), elements<Mode::overwrite>(std::move(target)));
}

/// The result points at `given`, so it lasts as long as the call of `create_task`.
template <class T>
Argument to_argument(const T& given) {
    if constexpr (std::is_base_of_v<Argument, T>) {
        return given;
    } else if constexpr (std::is_same_v<T, Reduction>) {
        Argument argument = given.range;
        argument.reducer = &given.reducer;
        return argument;
    } else if constexpr (Container<const T> || is_handle<T>) {
        static_assert(always_false<T>, "A container needs a mode: wrap it in in(), inout() or overwrite().");
        return {};
    } else if constexpr (is_of_cluster<T>) {
        static_assert(always_false<T>, "Only a Cluster's tasks take distributed elements.");
        return {};
    } else if constexpr (!std::is_trivially_copyable_v<T>) {
        static_assert(always_false<T>,
                      "A value must be trivially copyable: pass this object with in(), or capture it in a callable.");
        return {};
    } else {
        static_assert(!std::is_pointer_v<T>, "A pointer needs a mode and a count: write in(pointer, count).");
        static_assert(alignof(T) <= 128, "A value may be aligned to 128 bytes at most.");
        return {std::addressof(given), 1, &type_of<T>, Mode::value, false};
    }
}

} // namespace detail

/// A range that the task reads.
///
/// A range is a contiguous container, a span, one object, or a pointer and a count. It is lent to Ceria from `spawn`
/// until the last task that names it has ended: until then the program neither frees nor changes it, and reads it
/// only if no task writes it. A range may also be a `tile`, a `Buffer` or a slice of one. Throws `UsageError` for a
/// view with gaps, such as most blocks of a matrix: name those with `tile`.
template <class R>
auto in(R&& range) {
    return detail::elements<detail::Mode::in>(detail::range_of(std::forward<R>(range)));
}
/// As `in(range)`, for `count` elements.
template <class T>
detail::Argument in(T* data, std::size_t count) {
    return detail::elements<detail::Mode::in>(detail::range_of(data, count));
}

/// A range that the task may read and write. Bytes that it leaves alone keep their value.
template <class R>
auto inout(R&& range) {
    return detail::elements<detail::Mode::inout>(detail::range_of(std::forward<R>(range)));
}
/// As `inout(range)`, for `count` elements.
template <class T>
detail::Argument inout(T* data, std::size_t count) {
    return detail::elements<detail::Mode::inout>(detail::range_of(data, count));
}

/// As `inout`, but tasks in a row that commute on the same bytes run one at a time in any order. Ceria picks one that
/// lets many tasks run side by side, so rounding may differ between runs.
template <class R>
auto commute(R&& range) {
    auto argument = inout(std::forward<R>(range));
    argument.commutes = true;
    return argument;
}
/// As `commute(range)`, for `count` elements.
template <class T>
detail::Argument commute(T* data, std::size_t count) {
    detail::Argument argument = inout(data, count);
    argument.commutes = true;
    return argument;
}

/// A range whose every byte the task promises to write. Its old contents are not uploaded.
template <class R>
auto overwrite(R&& range) {
    return detail::elements<detail::Mode::overwrite>(detail::range_of(std::forward<R>(range)));
}
/// As `overwrite(range)`, for `count` elements.
template <class T>
detail::Argument overwrite(T* data, std::size_t count) {
    return detail::elements<detail::Mode::overwrite>(detail::range_of(data, count));
}

/// Memory of `count` elements for each work-group, with no initial value. It feeds a kernel's `local`
/// pointer. A CPU function takes it as a span, or leaves out all such parameters.
template <class T>
detail::Argument local(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 128,
                  "Local memory holds trivially copyable elements, aligned to 128 bytes at most.");
    return {nullptr, count, &detail::type_of<std::remove_cv_t<T>>, detail::Mode::local, true};
}

/// Memory of `count` elements for this task alone, with no initial value. It feeds a kernel's `global` pointer, or a
/// CPU function's span, which all its blocks and children share. It never crosses the bus.
template <class T>
detail::Argument scratch(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 128,
                  "Scratch memory holds trivially copyable elements, aligned to 128 bytes at most.");
    return {nullptr, count, &detail::type_of<std::remove_cv_t<T>>, detail::Mode::scratch, true};
}

} // namespace ceria

#pragma once

#include <ceria/Argument.h>

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ceria {

namespace mpi::detail {
struct Array;
}

namespace detail {

/// An argument, with all that must live as long as it does.
struct HeldArgument {
    Argument argument; ///< It points at neither `value` nor `reducer`, so that the whole can be copied.
    std::shared_ptr<BufferState> handle = nullptr;
    std::shared_ptr<const Reducer> reducer = nullptr;
    std::shared_ptr<mpi::detail::Array> array = nullptr; ///< Only for distributed elements.
    std::string value = {};                              ///< A value's bytes. A short string needs no allocation.

    /// The argument as a task takes it. It points into this object.
    [[nodiscard]] Argument view() const {
        Argument whole = argument;
        if (whole.mode == Mode::value) whole.data = value.data();
        whole.reducer = reducer ? &reducer : nullptr;
        return whole;
    }
};

template <class T>
HeldArgument hold(const T& given) {
    if constexpr (std::is_base_of_v<HeldArgument, T>) {
        return given;
    } else if constexpr (std::is_same_v<T, Reduction>) {
        return {static_cast<const Argument&>(given.range), given.range.handle, given.reducer};
    } else if constexpr (std::is_same_v<T, BufferArgument>) {
        return {static_cast<const Argument&>(given), given.handle};
    } else {
        HeldArgument held{to_argument(given)};
        Argument& argument = held.argument;
        if (argument.mode == Mode::value)
            held.value.assign(static_cast<const char*>(std::exchange(argument.data, nullptr)), argument.type->size);
        return held;
    }
}

/// What `in` and the like return, for a manager or a Cluster.
template <class T>
concept RangeArgument = std::is_base_of_v<Argument, T> || std::is_base_of_v<HeldArgument, T>;

inline Argument& argument_in(Argument& range) {
    return range;
}
inline Argument& argument_in(HeldArgument& range) {
    return range.argument;
}

struct ArgumentsInside;

} // namespace detail

/// A task's arguments, for a program that learns their number or their types only at run time. `create_task` takes it
/// in place of the arguments themselves, and leaves it as it is, so it can serve many tasks.
///
/// It has its own copy of each value and reduction operator, and a handle to each Buffer. Other ranges are only named:
/// they are lent from a task's `spawn`, as ever.
class Arguments {
public:
    /// An empty list.
    Arguments() = default;
    /// A list that starts with these.
    template <class... Given>
    explicit Arguments(const Given&... given) {
        held_.reserve(sizeof...(Given));
        (add(given), ...);
    }

    /// Appends a value, or the result of `in`, `inout`, `overwrite`, `commute`, `reduce`, `local`, `scratch`,
    /// `image` or `symbol`. Distributed elements are for a Cluster's tasks only: any other `create_task` throws
    /// `UsageError` for them.
    template <class T>
    Arguments& add(const T& argument) {
        held_.push_back(detail::hold(argument));
        return *this;
    }

    /// The number of arguments.
    [[nodiscard]] std::size_t size() const { return held_.size(); }
    /// Whether it has none.
    [[nodiscard]] bool empty() const { return held_.empty(); }
    /// Drops the arguments, and keeps their room for the next ones. Tasks that were made from them are not affected.
    void clear() { held_.clear(); }

private:
    friend detail::ArgumentsInside;

    std::vector<detail::HeldArgument> held_;
};

namespace detail {

/// Lets the libraries reach a list's elements.
struct ArgumentsInside {
    static auto& of(auto& arguments) { return arguments.held_; }
};

} // namespace detail

} // namespace ceria

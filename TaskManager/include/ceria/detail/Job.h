#pragma once

#include <ceria/detail/Function.h>

#include <cstdint>
#include <type_traits>
#include <utility>

namespace ceria::detail {

template <class T>
concept IsCommand = std::is_enum_v<std::decay_t<T>> || std::is_integral_v<std::decay_t<T>>;

/// A command id, from an integer or any enumeration.
struct CommandId {
    template <IsCommand T>
    constexpr CommandId(T command) // NOLINT(google-explicit-constructor)
        : value(static_cast<std::int64_t>(command)) {}

    std::int64_t value;
};

/// The first parameter of `create_task`: a command or a callable. Converting to it records the caller's place, which
/// a function that ends in a parameter pack has no other way to learn.
struct Job {
    template <IsCommand T>
    Job(T id, const char* file = __builtin_FILE(), int line = __builtin_LINE()) // NOLINT(google-explicit-constructor)
        : command(id), file(file), line(line) {}

    template <class F, std::enable_if_t<!IsCommand<F> && !std::is_same_v<std::decay_t<F>, Job>, int> = 0>
    Job(F&& callable, const char* file = __builtin_FILE(), // NOLINT(google-explicit-constructor)
        int line = __builtin_LINE())
        : function(cpu_function(std::forward<F>(callable))), file(file), line(line) {}

    CommandId command = 0;
    Function function; ///< Empty for a command.
    const char* file;
    int line;
};

} // namespace ceria::detail

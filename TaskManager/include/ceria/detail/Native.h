#pragma once

#include <ceria/detail/Range.h>
#include <ceria/detail/Refusal.h>
#include <ceria/detail/Type.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ceria::detail {

/// What a back end gives a native function for one argument.
struct NativeArgument {
    const std::byte* value = nullptr;
    void* memory = nullptr;
    // In bytes, like the offset, except for `rows`.
    std::size_t offset = 0;
    std::size_t rows = 0;
    std::size_t width = 0;
    std::size_t pitch = 0;
};

struct NativeParameter {
    const Type* type;
    bool is_range;
    bool writes;
};

/// How a parameter is made from its argument. A back end's header adds its own range type.
template <class P>
struct NativeFeed {
    static constexpr NativeParameter parameter{&type_of<P>, false, false};

    static P from(const NativeArgument& argument) {
        std::array<std::byte, sizeof(P)> bytes{};
        std::copy_n(argument.value, bytes.size(), bytes.begin());
        return std::bit_cast<P>(bytes);
    }
};

/// A back end's queue or stream, which names that back end.
template <class Q>
concept NativeQueue = requires {
    std::string_view(Q::backend);
};

/// A function that enqueues its own commands on a device.
class NativeFunction {
public:
    NativeFunction(std::string_view backend, std::span<const NativeParameter> parameters)
        : backend(backend), parameters(parameters) {}
    virtual ~NativeFunction() = default;

    /// `queue` points at the back end's queue type.
    virtual void call(const void* queue, std::span<const NativeArgument> arguments) = 0;

    std::string_view backend;
    std::span<const NativeParameter> parameters;
    bool is_concurrent = false;
    bool is_capturable = false;
};

template <class F, class Q, class... P>
class NativeFunctionOf final : public NativeFunction {
public:
    explicit NativeFunctionOf(F function) : NativeFunction(Q::backend, all), function_(std::move(function)) {}

    void call(const void* queue, [[maybe_unused]] std::span<const NativeArgument> arguments) override {
        [&]<std::size_t... index>(std::index_sequence<index...>) {
            function_(*static_cast<const Q*>(queue), NativeFeed<P>::from(arguments[index])...);
        }
        (std::index_sequence_for<P...>{});
    }

private:
    static constexpr std::array<NativeParameter, sizeof...(P)> all{NativeFeed<P>::parameter...};

    F function_;
};

/// The types of a native function's parameters.
template <class... P>
struct NativeShape {};

template <class R, class... P>
NativeShape<std::remove_cvref_t<P>...> native_shape_of(R (*)(P...));
template <class R, class C, class... P>
NativeShape<std::remove_cvref_t<P>...> native_shape_of(R (C::*)(P...));
template <class R, class C, class... P>
NativeShape<std::remove_cvref_t<P>...> native_shape_of(R (C::*)(P...) const);

/// It has no parameters where they cannot be told.
template <class F>
auto native_shape() {
    if constexpr (std::is_function_v<std::remove_pointer_t<F>>) {
        return decltype(native_shape_of(F{})){};
    } else if constexpr (requires { native_shape_of(&F::operator()); }) {
        return decltype(native_shape_of(&F::operator())){};
    } else {
        return NativeShape<>();
    }
}

template <class Shape>
inline constexpr bool is_queue_alone = false;
template <NativeQueue Q>
inline constexpr bool is_queue_alone<NativeShape<Q>> = true;

template <class P>
inline constexpr bool is_native_parameter = NativeFeed<P>::parameter.is_range ||
                                            (std::is_trivially_copyable_v<P> && !std::is_pointer_v<P> &&
                                             !is_handle<P> && !std::ranges::enable_borrowed_range<P>);

template <class F, NativeQueue Q, class... P>
std::unique_ptr<NativeFunction> native_function(F function, NativeShape<Q, P...> /*shape*/) {
    if constexpr ((is_native_parameter<P> && ...)) {
        return std::make_unique<NativeFunctionOf<F, Q, P...>>(std::move(function));
    } else {
        static_assert(always_false<F>,
                      "A native function takes values, and ranges as its back end's range type, such as OpenClRange.");
        return nullptr;
    }
}
template <class F, class... P>
std::unique_ptr<NativeFunction> native_function(F /*function*/, NativeShape<P...> /*shape*/) {
    static_assert(always_false<F>, "A native function takes its back end's queue first, such as const OpenClQueue&.");
    return nullptr;
}

template <class F>
std::unique_ptr<NativeFunction> native_function(F function) {
    return native_function(std::move(function), native_shape<F>());
}

} // namespace ceria::detail

#pragma once

#include <ceria/detail/Range.h>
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
    static_assert(std::is_trivially_copyable_v<P> && !std::is_pointer_v<P> && !is_handle<P> &&
                      !std::ranges::enable_borrowed_range<P>,
                  "A native function takes values, and ranges as its back end's range type, such as OpenClRange.");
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
};

template <class F, class Q, class... P>
class NativeFunctionOf final : public NativeFunction {
    static_assert(NativeQueue<Q>, "A native function takes its back end's queue first, such as const OpenClQueue&.");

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

template <class F, class R, class... P>
NativeFunctionOf<F, std::remove_cvref_t<P>...> native_type(R (*)(P...));
template <class F, class R, class C, class... P>
NativeFunctionOf<F, std::remove_cvref_t<P>...> native_type(R (C::*)(P...));
template <class F, class R, class C, class... P>
NativeFunctionOf<F, std::remove_cvref_t<P>...> native_type(R (C::*)(P...) const);

template <class F>
std::unique_ptr<NativeFunction> native_function(F function) {
    if constexpr (std::is_pointer_v<F>) {
        return std::make_unique<decltype(native_type<F>(function))>(function);
    } else {
        return std::make_unique<decltype(native_type<F>(&F::operator()))>(std::move(function));
    }
}

} // namespace ceria::detail

#pragma once

#include <ceria/Block.h>
#include <ceria/Box.h>
#include <ceria/SchedTask.h>
#include <ceria/Tile.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Refusal.h>
#include <ceria/detail/Type.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria::detail {

/// A parameter of a CPU function.
struct Parameter {
    const Type* type;
    bool is_span; ///< Else it takes exactly one object.
    bool writes;
    std::size_t extent = std::dynamic_extent; ///< Of a span.
    std::uint8_t dimensions = 1;              ///< With 2 it takes tiles as well as what a span would, with 3 boxes too.
};

/// What a CPU function takes before the task's arguments.
enum class Lead : std::uint8_t { nothing, sched_task, block };

template <class P, class Plain = std::remove_cvref_t<P>>
struct Feed {
    static constexpr bool writes = std::is_same_v<P, Plain&>;
    static constexpr Parameter parameter{&type_of<Plain>, false, writes};

    static decltype(auto) from(const Call& call, std::size_t index) {
        if constexpr (type_of<Plain>.is_number && !writes) {
            Plain number;
            call.convert(index, type_of<Plain>, &number);
            return number;
        } else {
            return *reinterpret_cast<std::conditional_t<writes, Plain, const Plain>*>(call.bytes(index).data());
        }
    }
};

template <class P, class T, std::size_t extent>
struct Feed<P, std::span<T, extent>> {
    static constexpr Parameter parameter{&type_of<std::remove_cv_t<T>>, true, !std::is_const_v<T>, extent};

    static std::span<T, extent> from(const Call& call, std::size_t index) {
        const std::span<std::byte> bytes = call.bytes(index);
        return std::span<T, extent>(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T));
    }
};

template <class Shaped, class T, std::uint8_t dimensions>
struct ShapedFeed {
    static constexpr Parameter parameter{&type_of<std::remove_cv_t<T>>, true, !std::is_const_v<T>, std::dynamic_extent,
                                         dimensions};

    static Shaped from(const Call& call, std::size_t index) {
        return Insider::make<Shaped>(reinterpret_cast<T*>(call.bytes(index).data()), call.grid(index, sizeof(T)));
    }
};

template <class P, class T>
struct Feed<P, Tile<T>> : ShapedFeed<Tile<T>, T, 2> {};
template <class P, class T>
struct Feed<P, Box<T>> : ShapedFeed<Box<T>, T, 3> {};

template <Lead first, class... P>
struct Shape {
    static constexpr Lead lead = first;
    static constexpr std::array<Parameter, sizeof...(P)> parameters{Feed<P>::parameter...};

    template <class F>
    static void call(F& function, Call& call) {
        [&]<std::size_t... index>(std::index_sequence<index...>) {
            if constexpr (lead == Lead::sched_task) {
                function(call.sched_task, Feed<P>::from(call, index)...);
            } else if constexpr (lead == Lead::block) {
                function(std::as_const(call.block), Feed<P>::from(call, index)...);
            } else {
                function(Feed<P>::from(call, index)...);
            }
        }
        (std::index_sequence_for<P...>{});
    }
};

template <class... P>
struct ShapeOf : Shape<Lead::nothing> {};
template <class First, class... P>
struct ShapeOf<First, P...>
    : std::conditional_t<std::is_same_v<std::remove_cvref_t<First>, SchedTask>, Shape<Lead::sched_task, P...>,
                         std::conditional_t<std::is_same_v<std::remove_cvref_t<First>, Block>, Shape<Lead::block, P...>,
                                            Shape<Lead::nothing, First, P...>>> {};

template <class R, class... P>
ShapeOf<P...> shape_of(R (*)(P...));
template <class R, class C, class... P>
ShapeOf<P...> shape_of(R (C::*)(P...));
template <class R, class C, class... P>
ShapeOf<P...> shape_of(R (C::*)(P...) const);

/// Stands in for the shape of a function that has been refused.
struct RefusedShape : Shape<Lead::nothing> {
    template <class F>
    static void call(F& /*function*/, Call& /*call*/) {}
};

/// The result's type says whether a task can feed the parameter.
template <class P, class Plain = std::remove_cvref_t<P>>
auto check_parameter() {
    if constexpr (Feed<P>::parameter.is_span) {
        return std::true_type();
    } else if constexpr (std::is_pointer_v<Plain>) {
        static_assert(always_false<P>, "A CPU function takes a range as a std::span, not as a pointer.");
        return std::false_type();
    } else if constexpr (is_handle<Plain>) {
        static_assert(always_false<P>, "A CPU function takes a Buffer as a std::span, or as a Tile.");
        return std::false_type();
    } else {
        static_assert(!std::is_rvalue_reference_v<P>, "A CPU function cannot move from its arguments.");
        return std::negation<std::is_rvalue_reference<P>>();
    }
}

template <Lead lead, class... P>
auto check_shape(Shape<lead, P...> /*shape*/) {
    return std::conditional_t<(decltype(check_parameter<P>())::value && ...), Shape<lead, P...>, RefusedShape>();
}

template <class F>
auto deduce_shape() {
    if constexpr (std::is_function_v<std::remove_pointer_t<F>>) {
        return check_shape(decltype(shape_of(F{})){});
    } else if constexpr (requires { shape_of(&F::operator()); }) {
        return check_shape(decltype(shape_of(&F::operator())){});
    } else if constexpr (std::is_invocable_v<F&>) {
        return Shape<Lead::nothing>();
    } else {
        static_assert(
            always_false<F>,
            "A CPU function is a callable that states its parameters' types: no auto, no overloads, no string.");
        return RefusedShape();
    }
}

/// The shape of a post, which takes nothing or the task's error.
struct PostShape : Shape<Lead::nothing> {
    template <class F>
    static void call(F& function, Call& call) {
        if constexpr (std::is_invocable_v<F&>) {
            function();
        } else {
            function(call.error);
        }
    }
};

/// What all functions of one C++ type share.
struct FunctionType {
    void (*call)(void* storage, Call&);
    void (*relocate)(void* from, void* to); ///< Null where copying the bytes does it.
    void (*destroy)(void* storage);         ///< Null where there is nothing to do.
    std::span<const Parameter> parameters;
    Lead lead;
    bool is_stateless; ///< It has captured nothing.
};

/// Owns any callable, also one that cannot be copied, together with the description of its parameters.
class Function {
public:
    Function() = default;

    template <class F, class Form>
    Function(F&& function, Form /*shape*/) : type_(&Holder<std::decay_t<F>, Form>::type) {
        using Stored = typename Holder<std::decay_t<F>, Form>::Stored;
        if constexpr (std::is_same_v<Stored, std::decay_t<F>>) {
            new (storage_.data()) Stored(std::forward<F>(function));
        } else {
            new (storage_.data()) Stored(std::make_unique<std::decay_t<F>>(std::forward<F>(function)));
        }
    }

    Function(Function&& other) noexcept { *this = std::move(other); }
    Function& operator=(Function&& other) noexcept {
        reset();
        type_ = std::exchange(other.type_, nullptr);
        if (type_ == nullptr) return *this;
        if (type_->relocate != nullptr) {
            type_->relocate(other.storage_.data(), storage_.data());
        } else {
            __builtin_memcpy(storage_.data(), other.storage_.data(), capacity);
        }
        return *this;
    }
    ~Function() { reset(); }

    void reset() noexcept {
        const FunctionType* type = std::exchange(type_, nullptr);
        if (type != nullptr && type->destroy != nullptr) type->destroy(storage_.data());
    }

    /// Moves the callable to where `share` can give it further owners.
    CERIA_API void make_shared();
    /// Another function that calls the same callable. Only after `make_shared`.
    [[nodiscard]] CERIA_API Function share() const;
    /// The function that those call, or else this one.
    [[nodiscard]] CERIA_API Function& unshared();

    /// A copy of a callable that is trivially copyable. Of any other, it is empty.
    [[nodiscard]] Function plain_copy() const {
        Function copy;
        if (type_ == nullptr || type_->relocate != nullptr) return copy;
        copy.type_ = type_;
        copy.storage_ = storage_;
        return copy;
    }
    /// For parameters that are known only at run time. `type` is a copy of `type()` with those, and lasts as long.
    void describe_as(const FunctionType& type) { type_ = &type; }

    explicit operator bool() const { return type_ != nullptr; }
    [[nodiscard]] const FunctionType& type() const { return *type_; }
    /// Whether `reset` would run the program's code.
    [[nodiscard]] bool has_destructor() const { return type_ != nullptr && type_->destroy != nullptr; }
    void operator()(Call& call) { type_->call(storage_.data(), call); }

private:
    static constexpr std::size_t capacity = 56;

    template <class F, class Form>
    struct Holder {
        static constexpr bool is_small = sizeof(F) <= capacity;
        static constexpr bool fits =
            is_small && alignof(F) <= alignof(void*) && std::is_nothrow_move_constructible_v<F>;
        using Stored = std::conditional_t<fits, F, std::unique_ptr<F>>;

        static Stored& stored(void* storage) { return *std::launder(static_cast<Stored*>(storage)); }
        static void call(void* storage, Call& call) {
            if constexpr (fits) {
                Form::call(stored(storage), call);
            } else {
                Form::call(*stored(storage), call);
            }
        }
        static void destroy(void* storage) { stored(storage).~Stored(); }
        static void relocate(void* from, void* to) {
            new (to) Stored(std::move(stored(from)));
            destroy(from);
        }

        static constexpr FunctionType type{&call,
                                           std::is_trivially_copyable_v<Stored> ? nullptr : &relocate,
                                           std::is_trivially_destructible_v<Stored> ? nullptr : &destroy,
                                           Form::parameters,
                                           Form::lead,
                                           std::is_empty_v<F> || std::is_pointer_v<F>};
    };

    const FunctionType* type_ = nullptr;
    alignas(void*) std::array<std::byte, capacity> storage_{};
};

template <class F>
Function cpu_function(F&& function) {
    return {std::forward<F>(function), deduce_shape<std::decay_t<F>>()};
}

} // namespace ceria::detail

#pragma once

#include <ceria/detail/Export.h>
#include <ceria/detail/Type.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace ceria::detail {

/// The operators that a device can apply.
enum class Fold : std::uint8_t { other, sum, min, max };

/// An operator and its identity, for elements of one type.
class Reducer {
public:
    virtual ~Reducer() = default;

    [[nodiscard]] virtual Fold kind() const = 0;
    [[nodiscard]] virtual const void* identity() const = 0;
    /// Constructs copies of the identity in raw memory: all of them, or none if it throws.
    virtual void fill(void* copy, std::size_t count) const = 0;
    /// It may move from `copy`.
    virtual void fold(void* into, void* copy, std::size_t count) const = 0;
    virtual void destroy(void* copy, std::size_t count) const = 0;
};

template <class T, class Op>
class ReducerOf final : public Reducer {
public:
    ReducerOf(Op op, T identity) : op_(std::move(op)), identity_(std::move(identity)) {}

    static constexpr Fold built_in() {
        if (!std::is_arithmetic_v<T> || !type_of<T>.is_number || std::is_same_v<T, bool>) return Fold::other;
        if (std::is_same_v<Op, std::plus<>> || std::is_same_v<Op, std::plus<T>>) return Fold::sum;
        if (std::is_same_v<const Op, const decltype(std::ranges::min)>) return Fold::min;
        return std::is_same_v<const Op, const decltype(std::ranges::max)> ? Fold::max : Fold::other;
    }
    [[nodiscard]] Fold kind() const override { return built_in(); }
    [[nodiscard]] const void* identity() const override { return std::addressof(identity_); }
    void fill(void* copy, std::size_t count) const override {
        std::uninitialized_fill_n(static_cast<T*>(copy), count, identity_);
    }
    void fold(void* into, void* copy, std::size_t count) const override {
        T* const old = static_cast<T*>(into);
        for (std::size_t i = 0; i < count; ++i) {
            old[i] = static_cast<T>(op_(std::move(old[i]), std::move(static_cast<T*>(copy)[i])));
        }
    }
    void destroy(void* copy, std::size_t count) const override { std::destroy_n(static_cast<T*>(copy), count); }

private:
    Op op_;
    T identity_;
};

/// The reductions of one built-in operator nearly always have one identity. They then share a reducer that lasts for
/// ever, and the result owns nothing.
template <class T, class Op>
std::shared_ptr<const Reducer> reducer_of(Op op, T identity) {
    if constexpr (ReducerOf<T, Op>::built_in() != Fold::other) {
        static const auto* const first = new ReducerOf<T, Op>(op, identity);
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): as numbers, 0.0 and -0.0 would be equal
        if (std::memcmp(first->identity(), &identity, sizeof identity) == 0) return {std::shared_ptr<void>(), first};
    }
    return std::make_shared<ReducerOf<T, Op>>(std::move(op), std::move(identity));
}

/// Converts a number as for a parameter. Throws `ArgumentError` where it does not fit.
CERIA_API void convert_identity(const Type& given, const void* from, const Type& wanted, void* to);

template <class T, class Identity, class Given = std::remove_cvref_t<Identity>>
T identity_as(Identity&& identity) {
    if constexpr (!std::is_same_v<T, Given> && type_of<T>.is_number && std::is_arithmetic_v<Given>) {
        T number{};
        convert_identity(type_of<Given>, &identity, type_of<T>, &number);
        return number;
    } else {
        return T(std::forward<Identity>(identity));
    }
}

} // namespace ceria::detail

#pragma once

#include "foreign/CStatus.h"

#include <ceria/ceria_c.h>
#include <ceria/detail/Foreign.h>

#include <boost/container/small_vector.hpp>

#include <forward_list>
#include <memory>
#include <span>

struct ceria_buffer {
    ceria::detail::UntypedBuffer elements;
    const ceria::detail::Type* type;
    std::size_t size;

    /// Throws `UsageError` if they are not all there.
    [[nodiscard]] std::span<std::byte> bytes(std::size_t first, std::size_t count) const {
        ceria::detail::check_slice(size, first, count);
        return {elements.data + first * type->size, count * type->size};
    }
};

namespace ceria::c {

/// Throws `UsageError` if it names none.
const detail::Type& type_named(ceria_type type);

[[noreturn]] void refuse_count(const char* name, std::size_t count);

/// The items that a C program gives as a pointer and a count. Throws `UsageError` for a count that cannot be right.
template <class T>
std::span<const T> list_of(const T* items, std::size_t count, const char* name) {
    constexpr std::size_t most = 1 << 20;
    if (count > most) refuse_count(name, count);
    return {count == 0 ? items : required(items, name), count};
}

/// A C program's arguments, as a task takes them.
class ArgumentList {
public:
    /// Throws `UsageError`, with the argument's number, for one that is malformed.
    explicit ArgumentList(std::span<const ceria_argument> given);

    [[nodiscard]] std::span<const detail::Argument> all() const { return {arguments_.data(), arguments_.size()}; }

private:
    void convert(const ceria_argument& given, detail::Argument& argument);

    boost::container::small_vector<detail::Argument, 16> arguments_;
    std::forward_list<std::shared_ptr<const detail::Reducer>> reducers_;
};

} // namespace ceria::c

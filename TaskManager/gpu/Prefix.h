#pragma once

#include "memory/Copy.h"
#include "support/Types.h"

#include <ceria/detail/Type.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace ceria::detail {

/// How much of its source a copy with a count takes.
struct Count {
    const Type* type;
    const std::byte* value; ///< In host memory.
    std::size_t element_size;
    std::size_t most_elements;

    /// Nothing if the count is out of range.
    [[nodiscard]] std::optional<std::size_t> bytes() const {
        std::uint64_t wanted = 0;
        if (!copy_value(*type, value, type_of<std::uint64_t>, &wanted) || wanted > most_elements) return std::nullopt;
        return wanted * element_size;
    }
};

/// A download whose length is known only once the rest of its list has completed.
struct Prefix {
    DeviceAddress from;
    std::byte* to;
    Count count;
};

} // namespace ceria::detail

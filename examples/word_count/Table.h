#pragma once

#include "Chunks.h"

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace word_count {

/// Prints rows on standard output in the layout of GNU wc.
class Table {
public:
    /// The columns are sized now, from the files' sizes, so that each row can be printed as soon as it is known.
    explicit Table(std::span<const std::string> files);

    /// An empty `name` prints the counts alone. Throws `std::system_error` if the row cannot be written.
    void print(const Counts& counts, std::string_view name) const;

private:
    std::size_t width_ = 1;
};

} // namespace word_count

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace ceria::detail {

/// Bytes that look random, by which memory shows whether it has been written.
class Poison {
public:
    explicit Poison(std::uint64_t seed) : seed_(seed) {}

    /// `offset` is the place of these bytes in the endless pattern.
    void spread(std::span<std::byte> bytes, std::size_t offset = 0) const;
    /// The index of the first byte that no longer has it.
    [[nodiscard]] std::optional<std::size_t> first_written(std::span<const std::byte> bytes) const;

    /// Counts the elements that still have it, in one row of a range after another.
    class Census {
    public:
        Census(const Poison& poison, std::size_t element_size) : poison_(poison), element_size_(element_size) {}

        void add(std::span<const std::byte> row);
        /// The first such element, unless they could all have been written with that very value by chance: with odds of
        /// one in a million or better.
        [[nodiscard]] std::optional<std::size_t> first_unwritten() const;

    private:
        const Poison& poison_;
        std::size_t element_size_;
        std::size_t elements_ = 0;
        std::size_t matches_ = 0;
        std::size_t first_match_ = 0;
        std::size_t run_ = 0;
        std::size_t longest_run_ = 0;
        std::size_t longest_run_at_ = 0;
    };

private:
    [[nodiscard]] std::byte at(std::size_t offset) const;

    std::uint64_t seed_;
};

} // namespace ceria::detail

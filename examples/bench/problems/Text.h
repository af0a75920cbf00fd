#pragma once

#include "Chunks.h"
#include "Harness.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bench {

/// Random words and lines, counted as they are made. Chunks of any multiple of `group_bytes` can count it.
class Text final : public Problem {
public:
    explicit Text(std::size_t size);

    void reset() override;
    [[nodiscard]] bool solved() const override { return total_ == expected_; }

    [[nodiscard]] std::span<const std::uint8_t> bytes() const { return bytes_; }
    [[nodiscard]] std::span<word_count::GroupCount> counts() { return counts_; }
    /// Its lines and words.
    [[nodiscard]] const word_count::Counts& expected() const { return expected_; }

    /// Counts the words that run across chunks. It needs none of their results, so the host need not wait for them.
    [[nodiscard]] std::uint64_t split_words(std::size_t chunk) const;
    /// The host's last step, once every chunk is counted.
    void add_up(std::uint64_t split_words);

private:
    std::vector<std::uint8_t> bytes_;
    std::vector<word_count::GroupCount> counts_;
    word_count::Counts expected_;
    word_count::Counts total_;
};

} // namespace bench

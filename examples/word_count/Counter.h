#pragma once

#include "Chunks.h"
#include "Input.h"

#include <ceria/ceria.h>

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <system_error>

namespace word_count {

/// The largest chunk. A buffer holds whole chunks, so this bounds the program's memory.
inline constexpr std::size_t max_chunk = std::size_t{16} << 20;

struct Outcome {
    Counts counts;         ///< Of the bytes before `error`, if there is one.
    std::error_code error; ///< Why the input could not be read to its end.
};

/// Counts inputs of any length through a few buffers in rotation: some are being read while the others are counted.
class Counter {
public:
    /// `chunk` is from 1 to `max_chunk`. The manager must outlive the counter.
    Counter(ceria::TaskManager& manager, ceria::Where where, std::size_t chunk);
    Counter(const Counter&) = delete;
    Counter& operator=(const Counter&) = delete;
    ~Counter();

    /// Reads `input` to its end. A task's error is thrown.
    Outcome count(Input& input);

private:
    class Window;

    ceria::TaskManager& manager_;
    ceria::Where where_;
    std::size_t chunk_;
    std::size_t window_bytes_;
    std::pmr::memory_resource* memory_;
    std::span<std::uint8_t> buffers_; ///< Owned, and left untouched until read into: most inputs need little of it.
};

} // namespace word_count

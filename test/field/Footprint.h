#pragma once

#include <cstdint>

namespace ceria::test {

/// The bytes that `malloc` has handed out and not got back.
std::int64_t heap_bytes();

/// The bytes of writable memory that the process has mapped apart from the heap. 0 under a sanitizer, whose own
/// mappings cannot be told apart.
std::int64_t mapped_bytes();

/// The bytes of the process that are in RAM. 0 under a sanitizer, which keeps freed memory back.
std::int64_t resident_bytes();

} // namespace ceria::test

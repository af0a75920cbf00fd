#pragma once

// What the calls on Buffers share, whether they are for the host or for the program's queues.

#include "api/BufferTable.h"
#include "api/InternalTasks.h"

#include <ceria/Buffer.h>

#include <cstddef>
#include <memory>

namespace ceria::detail {

inline Region region_of(Bytes bytes) {
    return {address_of(bytes.data()), bytes.size()};
}

/// The first handle to a Buffer of zeros, which also keeps `companion` until no list can use its memory. Throws
/// `OutOfMemory`.
std::shared_ptr<BufferState> allocate_buffer(const std::shared_ptr<Runtime>& runtime, std::size_t count,
                                             const Type& type, std::shared_ptr<void> companion = nullptr);

OwnTask internal_task_on(BufferState& buffer, const Region& bytes, InternalWork work, Mode mode);

/// Throws the `Skipped` of a view that found marked elements.
[[noreturn]] void refuse_marked(const char* call, const Failure& cause);

} // namespace ceria::detail

#pragma once

#include "gpu/SharedCard.h"
#include "opencl/OpenCl.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace ceria::detail {

/// Makes a device's buffers and pinned memory, and keeps its arenas. `Device` and `Importer` have the contracts.
class OpenClMemory {
public:
    /// A byte in a buffer.
    struct Spot {
        cl_mem buffer;
        std::uint64_t offset;

        [[nodiscard]] Spot operator+(std::uint64_t bytes) const { return {buffer, offset + bytes}; }
    };

    /// `context` may still be empty, until `open`.
    OpenClMemory(const cl::Context& context, const DeviceInfo& info) : context_(context), info_(info) {}

    /// It may be called again after it threw.
    void open(const cl::Device& device, cl_command_queue_properties properties);
    /// Whether the device works on host memory itself, and keeps no copy of it.
    [[nodiscard]] bool shares_host_memory() const;
    /// Whether the OpenCL loader has the call that `import_arena` needs.
    static bool has_import_call();

    cl::Buffer make_buffer(cl_mem_flags flags, std::size_t bytes, void* host = nullptr) const;
    /// A buffer that the driver has really allocated, which some put off until its first use.
    [[nodiscard]] cl::Buffer make_resident_buffer(std::size_t bytes) const;
    [[nodiscard]] cl::Buffer wrap_host_memory(void* host, std::size_t bytes) const;
    [[nodiscard]] cl::Buffer make_sub_buffer(DeviceAddress address, std::size_t bytes);
    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes);

    void resize_arena(std::uint32_t arena, std::uint64_t bytes);
    void import_arena(std::uint32_t arena, SharedMemory memory, std::uint64_t kept);
    /// Makes a buffer of the program's a foreign arena, and does not retain it.
    void attach_arena(std::uint32_t arena, cl_mem buffer, bool is_sub_buffer);
    /// Sub-buffers do not nest, and NVIDIA 580 makes none of imported memory.
    [[nodiscard]] bool lacks_sub_buffers(std::uint32_t arena) const { return arenas_[arena].lacks_sub_buffers; }
    /// Null for host memory.
    [[nodiscard]] cl_mem arena(DeviceAddress address) const { return arenas_[address.arena()].buffer; }
    [[nodiscard]] Spot spot(DeviceAddress address) const { return {arena(address), address.offset()}; }

    /// Changes whenever a buffer that a kernel may have as an argument is released.
    [[nodiscard]] std::uint64_t releases() const { return releases_; }
    void note_release() { ++releases_; }

private:
    struct Arena {
        cl_mem buffer = nullptr;
        bool lacks_sub_buffers = false;
        cl::Buffer owned = {}; ///< The same buffer, unless it is the program's.
    };

    const cl::Context& context_;
    const DeviceInfo& info_;
    cl::CommandQueue mapping_queue_; ///< Pinned memory is mapped here, so that it never waits for a kernel.
    std::vector<Arena> arenas_ = std::vector<Arena>(DeviceAddress::most_arenas); ///< Never resized: threads share it.
    std::atomic<std::uint64_t> releases_{0};
};

} // namespace ceria::detail

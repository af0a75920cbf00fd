#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ceria {

/// A device that a manager runs kernels on.
struct DeviceInfo {
    /// The kinds of hardware.
    enum class Kind : std::uint8_t { gpu, cpu, other };

    std::string name;         ///< As its driver gives it, such as "NVIDIA H200".
    std::string platform;     ///< The driver's own name, such as "NVIDIA CUDA".
    Kind kind = Kind::other;  ///< PoCL is a `cpu`.
    std::uint64_t memory = 0; ///< In bytes.
    std::string backend = {}; ///< The API that drives it: "OpenCL", "CUDA", or "OpenCL+CUDA" for a card that both see.
    /// For a CPU or an integrated GPU, whose memory is the host's: the bytes of RAM that the process may use. Else 0.
    std::uint64_t host_memory = 0;

    /// Whether it runs the kernels and native functions of "OpenCL", or of "CUDA".
    [[nodiscard]] bool has_backend(std::string_view api) const {
        return backend == api || backend.starts_with(std::string(api) + '+') ||
               backend.ends_with('+' + std::string(api));
    }
};

} // namespace ceria

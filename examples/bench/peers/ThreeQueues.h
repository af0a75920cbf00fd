#pragma once

#include "peers/OpenCl.h"
#include "problems/Arrays.h"

#include <vector>

namespace bench {

/// A hand-written pipeline with a queue each for uploads, kernels and downloads. Every piece has its own buffers and
/// kernel object, made beforehand, so nothing waits but for its own data. Each call returns when its work has ended.
class ThreeQueues {
public:
    /// `kernel` is "transform" or "churn". The problem should be in `opencl`'s pinned memory.
    ThreeQueues(const OpenCl& opencl, Transform& problem, const char* kernel);

    /// Sets the problem's rounds, and those of `churn`.
    void set_rounds(std::uint32_t rounds);

    /// Uploads, runs and downloads every piece.
    void run();
    /// Uploads every piece and downloads it as it is.
    void copy_alone();

    // The three stages one at a time, so that the kernels can be timed alone.

    void upload();
    void compute();
    void download();

private:
    struct Piece {
        std::span<std::uint32_t> host_input;
        std::span<std::uint32_t> host_output;
        cl::Buffer input;
        cl::Buffer output;
        cl::Kernel kernel;
    };

    Transform& problem_;
    cl::CommandQueue uploads_;
    cl::CommandQueue kernels_;
    cl::CommandQueue downloads_;
    std::vector<Piece> pieces_;
};

} // namespace bench

#pragma once

#include "Harness.h"
#include "common/CardArray.h"
#include "cuda/Card.h"
#include "cuda/Stf.h"
#include "problems/Jobs.h"

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace bench {

/// The peers that run a job graph on a card without Ceria. They share one array, and launch the same kernels with
/// arguments that are worked out beforehand. The jobs must state their local size.
class RawJobs {
public:
    static constexpr const char* stream_name = "raw stream";
    static constexpr const char* graph_name = "raw graph";
    static constexpr const char* stf_name = "CUDASTF";

    RawJobs(const Card& card, Jobs& problem);

    /// One launch for each job, on one stream.
    Contender stream();
    /// A replay of a CUDA graph that has a node for each job, and edges only where jobs depend on each other.
    Contender graph();
    /// A CUDASTF task for each job, or nothing if the program was built without it.
    std::optional<Contender> stf();

private:
    struct Launch {
        CUfunction kernel;
        dim3 grid;
        dim3 block;
        std::uint32_t argument;
        std::uint32_t* output;
        std::uint32_t* left;
        std::uint32_t* right;

        std::array<void*, 4> arguments() { return {&argument, &output, &left, &right}; }
    };

    void enqueue(Launch& launch, cudaStream_t stream) const;
    /// A contender that times `run`, with the array restored before and read afterwards.
    Contender timed(const char* name, const std::function<void()>& run);

    const Card& card_;
    Jobs& problem_;
    example::CardArray<std::uint32_t> start_;
    example::CardArray<std::uint32_t> array_;
    std::vector<Launch> launches_;
    Owned<cudaGraphExec_t> graph_{nullptr, cudaGraphExecDestroy};
    std::unique_ptr<Stf> stf_;
};

} // namespace bench

#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "gpu/RoundBatch.h"

#include <functional>
#include <string>
#include <vector>

namespace ceria::detail {

/// The PTX of the kernel that runs between a loop's rounds.
std::string loop_gate_ptx();

/// Turns a graph into a loop on the card, with a conditional node. Its **gate** is a small kernel that runs before the
/// first round and after each, and does what `RoundBatch` describes.
class LoopGate {
public:
    /// Adds one round's nodes to a graph, and returns those that nothing follows.
    using AddRound = std::function<std::vector<CUgraphNode>(CUgraph)>;

    LoopGate(const Context& context, const CudaArenas& arenas) : context_(context), arenas_(arenas) {}

    /// Fills an empty graph. The driver `has_loops`, and the context is current. Throws `DeviceError` if the driver
    /// refuses any of it.
    void add_loop(CUgraph graph, const RoundBatch& batch, const AddRound& add_round);

private:
    struct Arguments;
    friend std::string loop_gate_ptx();

    CUgraphNode add_kernel(CUgraph graph, const std::vector<CUgraphNode>& before, Arguments arguments);
    void add_gates(CUgraph round, const std::vector<CUgraphNode>& before, Arguments arguments, const RoundBatch& batch);

    const Context& context_;
    const CudaArenas& arenas_;
    Owned<CUmodule> module_; ///< Null until the first loop.
    CUfunction kernel_ = nullptr;
};

} // namespace ceria::detail

#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaCapture.h"
#include "cuda/CudaLauncher.h"
#include "cuda/CudaQueues.h"
#include "cuda/LoopGate.h"
#include "gpu/CommandGraph.h"

#include <map>
#include <memory>
#include <vector>

namespace ceria::detail {

/// Keeps a CUDA graph for each replay that comes again. `Device` has the contracts.
class CudaGraphs {
public:
    CudaGraphs(const Context& context, CudaQueues& queues, CudaArenas& arenas, CudaLauncher& launcher,
               CudaCapture& capture)
        : context_(context), queues_(queues), arenas_(arenas), launcher_(launcher), capture_(capture),
          gate_(context, arenas) {}

    bool replay(const command::Replay& replay) { return launch(replay, nullptr); }
    bool repeat(const command::Replay& replay) { return replay.batch && launch(replay, &*replay.batch); }

private:
    /// What a loop's graph has built in, besides the replay. It is all zeros for a single round.
    struct Places {
        CUdeviceptr tally = 0;
        CUdeviceptr flag = 0;
        std::uint32_t flag_bytes = 0;
        CUdeviceptr merged_table = 0;

        friend bool operator==(const Places&, const Places&) = default;
    };
    struct Graph {
        Places places;
        Owned<CUgraphExec> executable = nullptr; ///< Null until it has been asked for a second time.
        bool is_refused = false;                 ///< It could not be made, and is not tried again.
    };
    struct Known {
        std::weak_ptr<const CommandGraph> kept;
        std::vector<Graph> graphs; ///< The oldest first.
    };

    bool launch(const command::Replay& replay, const RoundBatch* batch);
    Graph* find_or_note(const command::Replay& replay, const Places& places);
    Owned<CUgraphExec> instantiate(const CommandGraph& kept, const RoundBatch* batch);

    const Context& context_;
    CudaQueues& queues_;
    CudaArenas& arenas_;
    CudaLauncher& launcher_;
    CudaCapture& capture_;
    LoopGate gate_;
    std::map<const CommandGraph*, Known> known_;
};

} // namespace ceria::detail

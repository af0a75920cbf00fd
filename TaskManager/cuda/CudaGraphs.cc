#include "cuda/CudaGraphs.h"

#include "cuda/CudaKernel.h"

#include <ceria/Error.h>

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_set>

namespace ceria::detail {

namespace {

/// A loop with merged launches needs one for each slot, and more if its lists have other tables too.
constexpr std::size_t most_graphs_a_replay = 4 * slot_count;

/// Adds an edge across which a kernel waits for itself. Not every driver for CUDA 12 has those.
void let_overlap(CUgraph graph, CUgraphNode earlier, CUgraphNode later) {
#if CUDA_VERSION >= 13000
    CUgraphEdgeData edge{};
    edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    CERIA_CU(cuGraphAddDependencies, graph, &earlier, &later, &edge, 1);
#else
    CERIA_CU(cuGraphAddDependencies, graph, &earlier, &later, 1);
#endif
}

/// Those are set up anew for each launch, which a CUDA graph would not do.
bool needs_attachments(const CommandGraph& graph) {
    return std::ranges::any_of(graph.commands, [](const Command& command) {
        return command.invocation() != nullptr && command.invocation()->kernel->signature.has_attachments;
    });
}

/// Turns a kept graph's commands into nodes. Only native functions are captured, since a capture fails if another
/// thread synchronises the context meanwhile.
class NodeWriter {
public:
    NodeWriter(CUgraph graph, CudaLauncher& launcher, CudaCapture& capture, DeviceAddress merged_table)
        : graph_(graph), launcher_(launcher), capture_(capture), merged_table_(merged_table) {}

    /// Returns the nodes that nothing follows.
    std::vector<CUgraphNode> write(const CommandGraph& kept) {
        std::vector<Queue> queues(kept.commands.size());
        for (const Routing::Turn& turn : kept.routing.turns) queues[turn.command] = turn.queue;
        std::vector<CUgraphNode> last_of(kept.commands.size());
        for (const CommandIndex index : kept.order) {
            before_.clear();
            for (const CommandIndex earlier : kept[index].after) before_.push_back(last_of[earlier]);
            CUgraphNode* const turn = turn_of(kept[index], queues[index]);
            if (turn != nullptr && *turn != nullptr) before_.push_back(*turn);
            std::ranges::sort(before_);
            before_.erase(std::unique(before_.begin(), before_.end()), before_.end());
            write(kept[index], queues[index]);
            last_of[index] = before_.front();
            if (turn != nullptr) *turn = before_.front();
        }
        return {ends_.begin(), ends_.end()};
    }

private:
    /// The latest of the nodes that the command may not run beside. Null if it may run beside any.
    CUgraphNode* turn_of(const Command& command, Queue queue) {
        // The calls of one queue share its objects.
        if (std::holds_alternative<command::Call>(command.work)) return &last_calls_[index_of(queue)];
        const auto* const launch = std::get_if<command::Launch>(&command.work);
        return launch != nullptr && !launch->is_merged && launch->must_take_turns() ? &last_in_turn_ : nullptr;
    }

    /// Adds its nodes after `before_`, and leaves there the one that its followers come after.
    void write(const Command& command, Queue queue) {
        if (const auto* const launch = std::get_if<command::Launch>(&command.work)) {
            for (std::uint32_t i = 0; i < launch->launches(); ++i) add_launch(launch->at(i), launch->is_early);
        } else if (const auto* const merged = std::get_if<command::Merged>(&command.work)) {
            MergedLaunch placed = merged->launch;
            placed.table_arena = merged_table_.arena();
            placed.options.table_offset += merged_table_.offset();
            const CUDA_KERNEL_NODE_PARAMS node = launcher_.describe(placed);
            CERIA_CU(cuGraphAddKernelNode, &added_, graph_, edges(), before_.size(), &node);
            go_on();
        } else if (const auto* const call = std::get_if<command::Call>(&command.work)) {
            const Owned<CUgraph> captured = capture_.capture(call->on(queue));
            CERIA_CU(cuGraphAddChildGraphNode, &added_, graph_, edges(), before_.size(), captured.get());
            go_on();
        }
        if (before_.size() == 1) return;
        CERIA_CU(cuGraphAddEmptyNode, &added_, graph_, edges(), before_.size());
        go_on();
    }

    void add_launch(const Launch& launch, bool is_early) {
        std::optional<CUDA_KERNEL_NODE_PARAMS> node = launcher_.describe(launch);
        if (!node) throw DeviceError("the card cannot run a launch of the replay");
        if (is_early && launch.tasks == 1) node->func = static_cast<const CudaKernel*>(launch.kernel)->early;
        const bool overlaps = is_early && before_.size() == 1 && kernels_.contains(before_.front());
        CERIA_CU(cuGraphAddKernelNode, &added_, graph_, overlaps ? nullptr : edges(), overlaps ? 0 : before_.size(),
                 &*node);
        if (overlaps) let_overlap(graph_, before_.front(), added_);
        kernels_.insert(added_);
        go_on();
    }

    [[nodiscard]] const CUgraphNode* edges() const { return before_.empty() ? nullptr : before_.data(); }

    /// Puts the node just added in the place of those that it follows.
    void go_on() {
        for (CUgraphNode followed : before_) ends_.erase(followed);
        ends_.insert(added_);
        before_.assign(1, added_);
    }

    CUgraph graph_;
    CudaLauncher& launcher_;
    CudaCapture& capture_;
    DeviceAddress merged_table_;
    std::vector<CUgraphNode> before_;
    CUgraphNode added_ = nullptr;
    std::unordered_set<CUgraphNode> kernels_;
    std::unordered_set<CUgraphNode> ends_;
    CUgraphNode last_in_turn_ = nullptr;
    std::array<CUgraphNode, queue_count> last_calls_{};
};

} // namespace

bool CudaGraphs::launch(const command::Replay& replay, const RoundBatch* batch) {
    const Context::Scope scope(context_);
    // The graphs would hold stale addresses.
    if (arenas_.has_freed_arena().exchange(false)) known_.clear();
    Places places;
    if (batch != nullptr) {
        places = {arenas_.pointer(batch->tally), arenas_.pointer(batch->flag), batch->flag_bytes,
                  arenas_.pointer(batch->merged_table)};
    }
    Graph* const graph = find_or_note(replay, places);
    if (graph == nullptr || graph->is_refused) return false;
    if (!graph->executable) {
        if ((graph->is_refused = needs_attachments(*replay.graph))) return false;
        try {
            graph->executable = instantiate(*replay.graph, batch);
        } catch (const OutOfMemory&) {
            return false;
        } catch (const DeviceError&) {
            // Nothing has run. If the card is at fault, the single launches will say so.
            graph->is_refused = true;
            return false;
        }
    }
    queues_.timed(Queue::run, [&] { CERIA_CU(cuGraphLaunch, graph->executable.get(), queues_.stream(Queue::run)); });
    return true;
}

/// A CUDA graph takes longer to make than its launches do, so this returns null the first time.
CudaGraphs::Graph* CudaGraphs::find_or_note(const command::Replay& replay, const Places& places) {
    auto known = known_.find(replay.graph.get());
    if (known == known_.end() || known->second.kept.expired()) {
        std::erase_if(known_, [](const auto& entry) { return entry.second.kept.expired(); });
        known = known_.emplace(replay.graph.get(), Known{replay.graph, {}}).first;
    }
    std::vector<Graph>& graphs = known->second.graphs;
    if (const auto graph = std::ranges::find(graphs, places, &Graph::places); graph != graphs.end()) return &*graph;
    if (graphs.size() == most_graphs_a_replay) graphs.erase(graphs.begin());
    graphs.push_back({places});
    return nullptr;
}

Owned<CUgraphExec> CudaGraphs::instantiate(const CommandGraph& kept, const RoundBatch* batch) {
    CUgraph made = nullptr;
    CERIA_CU(cuGraphCreate, &made, 0);
    const Owned<CUgraph> graph(made, {&context_, cu().cuGraphDestroy});
    const auto add_round = [&](CUgraph to) {
        return NodeWriter(to, launcher_, capture_, batch != nullptr ? batch->merged_table : DeviceAddress())
            .write(kept);
    };
    if (batch != nullptr) {
        gate_.add_loop(made, *batch, add_round);
    } else {
        add_round(made);
    }
    CUgraphExec executable = nullptr;
    CERIA_CU(cuGraphInstantiateWithFlags, &executable, made, 0);
    return {executable, {&context_, cu().cuGraphExecDestroy}};
}

} // namespace ceria::detail

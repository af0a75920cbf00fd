#include "cuda/LoopGate.h"

#include "graph/RoundTally.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace ceria::detail {

namespace {

constexpr const char* gate_name = "ceria__gate";
constexpr unsigned gate_threads = 256;
/// A longer refill is shared among blocks, so that no thread has more than a few stores.
constexpr std::uint64_t most_words_a_block = 16 * std::uint64_t{gate_threads};

/// Each block does one refill. The first thread then decides on the next round, if it has been given a tally.
constexpr const char* gate_module = R"(.version 7.0
.target sm_50
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 condition, .param .b32 value);
.visible .entry {name}(.param .align 8 .b8 arguments[{argument_bytes}]) {{
.reg .pred %p, %goes_on;
.reg .b32 %me, %block, %i, %count, %byte;
.reg .b64 %a, %to, %value, %tally, %most, %rounds, %began, %now;
mov.u32 %me, %tid.x;
mov.u32 %block, %ctaid.x;
mov.b64 %a, arguments;
mad.wide.u32 %a, %block, {share_bytes}, %a;
ld.param.u64 %to, [%a+{to}];
ld.param.u64 %value, [%a+{value}];
ld.param.u32 %count, [%a+{words}];
mov.u32 %i, %me;
next_word:
setp.ge.u32 %p, %i, %count;
@%p bra refilled;
mad.wide.u32 %a, %i, 8, %to;
st.global.u64 [%a], %value;
add.u32 %i, %i, {threads};
bra next_word;

refilled:
ld.param.u64 %tally, [arguments+{tally}];
or.b32 %i, %me, %block;
setp.ne.u32 %p, %i, 0;
setp.eq.or.u64 %p, %tally, 0, %p;
@%p ret;
ld.global.u64 %most, [%tally+{most}];
ld.global.u64 %rounds, [%tally+{rounds}];
ld.global.u64 %began, [%tally+{began}];
ld.param.u64 %a, [arguments+{flag}];
ld.param.u32 %count, [arguments+{flag_bytes}];
next_byte:
ld.global.u8 %byte, [%a];
setp.ne.u32 %goes_on, %byte, 0;
add.u64 %a, %a, 1;
add.u32 %i, %i, 1;
setp.lt.and.u32 %p, %i, %count, !%goes_on;
@%p bra next_byte;

mov.u64 %now, %globaltimer;
sub.u64 %began, %now, %began;
setp.lt.and.u64 %goes_on, %began, {batch_time}, %goes_on;
setp.lt.and.u64 %goes_on, %rounds, %most, %goes_on;
setp.eq.u64 %p, %rounds, 0;
@%p st.global.u64 [%tally+{began}], %now;
or.pred %goes_on, %goes_on, %p;
add.u64 %rounds, %rounds, 1;
@%goes_on st.global.u64 [%tally+{rounds}], %rounds;
selp.u32 %i, 1, 0, %goes_on;
ld.param.u64 %a, [arguments+{condition}];
{{
.param .b64 condition;
.param .b32 value;
st.param.b64 [condition], %a;
st.param.b32 [value], %i;
call cudaGraphSetConditional, (condition, value);
}}
ret;
}}
)";

/// Returns its empty body. `add_opening` adds the one node before it, which sets the condition that it is given.
CUgraph add_while_node([[maybe_unused]] CUgraph graph, [[maybe_unused]] CUcontext context,
                       [[maybe_unused]] const std::function<CUgraphNode(std::uint64_t)>& add_opening) {
#if CUDA_VERSION >= CERIA_FIRST_CUDA_WITH_LOOPS
    CUgraphNodeParams node{};
    node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUDA_CONDITIONAL_NODE_PARAMS& loop = node.conditional;
    CERIA_CU(cuGraphConditionalHandleCreate, &loop.handle, graph, context, 0, 0);
    loop.type = CU_GRAPH_COND_TYPE_WHILE;
    loop.size = 1;
    loop.ctx = context;
    CUgraphNode opening = add_opening(loop.handle);
    CUgraphNode added = nullptr;
    CERIA_CU(cuGraphAddNode_v2, &added, graph, &opening, nullptr, 1, &node);
    return loop.phGraph_out[0];
#else
    throw DeviceError("Ceria was built with a CUDA that has no loops in graphs");
#endif
}

} // namespace

struct LoopGate::Arguments {
    /// Of a refill, for one block.
    struct Share {
        CUdeviceptr to = 0;
        std::uint64_t value = 0;
        std::uint32_t words = 0;
    };

    std::array<Share, 32> shares{};
    std::uint32_t used_shares = 0;
    std::uint32_t flag_bytes = 0;
    CUdeviceptr flag = 0;
    CUdeviceptr tally = 0; ///< Without one, the kernel only refills.
    std::uint64_t condition = 0;
};

std::string loop_gate_ptx() {
    using Arguments = LoopGate::Arguments;
    using fmt::arg;
    static_assert(offsetof(Arguments, shares) == 0);
    return fmt::format(gate_module, arg("name", gate_name), arg("threads", gate_threads),
                       arg("batch_time", batch_time.count()), arg("argument_bytes", sizeof(Arguments)),
                       arg("share_bytes", sizeof(Arguments::Share)), arg("to", offsetof(Arguments::Share, to)),
                       arg("value", offsetof(Arguments::Share, value)), arg("words", offsetof(Arguments::Share, words)),
                       arg("flag_bytes", offsetof(Arguments, flag_bytes)), arg("flag", offsetof(Arguments, flag)),
                       arg("tally", offsetof(Arguments, tally)), arg("condition", offsetof(Arguments, condition)),
                       arg("most", offsetof(RoundTally, most)), arg("rounds", offsetof(RoundTally, rounds)),
                       arg("began", offsetof(RoundTally, began)));
}

void LoopGate::add_loop(CUgraph graph, const RoundBatch& batch, const AddRound& add_round) {
    if (kernel_ == nullptr) {
        CUmodule loaded = nullptr;
        CERIA_CU(cuModuleLoadData, &loaded, loop_gate_ptx().c_str());
        module_ = {loaded, {&context_, cu().cuModuleUnload}};
        CERIA_CU(cuModuleGetFunction, &kernel_, loaded, gate_name);
    }
    Arguments arguments{
        .flag_bytes = batch.flag_bytes, .flag = arenas_.pointer(batch.flag), .tally = arenas_.pointer(batch.tally)};
    const auto add_opening = [&](std::uint64_t condition) {
        arguments.condition = condition;
        return add_kernel(graph, {}, arguments);
    };
    CUgraph round = add_while_node(graph, context_.get(), add_opening);
    add_gates(round, add_round(round), arguments, batch);
}

/// One is nearly always enough. Further ones run beside it, and take the refills that it has no room for.
void LoopGate::add_gates(CUgraph round, const std::vector<CUgraphNode>& before, Arguments arguments,
                         const RoundBatch& batch) {
    for (const Refill& refill : batch.refills) {
        for (std::uint64_t done = 0; done < refill.words; done += most_words_a_block) {
            if (arguments.used_shares == arguments.shares.size())
                add_kernel(round, before, std::exchange(arguments, {}));
            arguments.shares[arguments.used_shares++] = {
                arenas_.pointer(refill.to + done * Refill::word), refill.value,
                static_cast<std::uint32_t>(std::min(refill.words - done, most_words_a_block))};
        }
    }
    add_kernel(round, before, arguments);
}

CUgraphNode LoopGate::add_kernel(CUgraph graph, const std::vector<CUgraphNode>& before, Arguments arguments) {
    void* pointer = &arguments;
    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = kernel_;
    node.gridDimX = std::max(arguments.used_shares, 1U);
    node.blockDimX = gate_threads;
    node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
    node.kernelParams = &pointer;
    CUgraphNode added = nullptr;
    CERIA_CU(cuGraphAddKernelNode, &added, graph, before.empty() ? nullptr : before.data(), before.size(), &node);
    return added;
}

} // namespace ceria::detail

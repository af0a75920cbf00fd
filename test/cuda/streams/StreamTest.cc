// A program with CUDA streams, memory and kernels of its own. Those marked `mixed` need a card that OpenCL drives too.

#include "Catch.h"
#include "Kernels.h"
#include "Workshop.h"

#include <ceria/cuda.h>

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <chrono>
#include <future>
#include <memory>

namespace stream_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t size = std::size_t{1} << 20U;
constexpr std::size_t bytes = size * sizeof(Word);
enum Command { Increment, Increment4, Affine, ThroughOpenCl };
constexpr const char* source = R"(
    __global__ void increment(unsigned* x) { ++x[blockIdx.x * blockDim.x + threadIdx.x]; }
    __global__ void increment4(uint4* x) {
        const uint4 old = x[threadIdx.x];
        x[threadIdx.x] = make_uint4(old.x + 1, old.y + 1, old.z + 1, old.w + 1);
    })";

void succeed(cudaError_t status) {
    REQUIRE(status == cudaSuccess);
}

struct Card {
    Card() {
        succeed(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        succeed(cudaMalloc(reinterpret_cast<void**>(&memory), bytes));
        succeed(cudaMemsetAsync(memory, 0, bytes, stream));
        launch_affine(stream, 1, 0, memory, size); // A kernel's first launch loads it, which waits for the card.
        Config config;
        config.devices = kernel_languages() == "mixed" ? "" : "cuda";
        manager.emplace(config);
        manager->gpu_register_source(Increment, source, "increment");
        manager->gpu_register_source(Increment4, source, "increment4");
        manager->gpu_register_native(Affine, affine_on);
    }
    Card(const Card&) = delete;
    Card& operator=(const Card&) = delete;
    ~Card() {
        manager.reset();
        cudaFree(memory);
        cudaStreamDestroy(stream);
    }

    Words read(const Word* from, std::size_t count = size) const {
        Words words(count);
        succeed(cudaMemcpyAsync(words.data(), from, count * sizeof(Word), cudaMemcpyDeviceToHost, stream));
        succeed(cudaStreamSynchronize(stream));
        return words;
    }
    HTask increment(const Buffer<Word>& x, Command command = Increment) {
        return manager->create_task(command, inout(x)).NDrange({x.size()}).spawn();
    }
    void triple(const Buffer<Word>& x, cudaStream_t on) const {
        const CudaView<Word> view = write_on(x, on);
        launch_affine(on, 3, 0, view.data(), view.size());
    }

    cudaStream_t stream = nullptr;
    Word* memory = nullptr;
    std::optional<TaskManager> manager;
};

/// Holds up all that a stream is given while this lives, but for ten seconds at most.
class Stall {
public:
    explicit Stall(cudaStream_t stream) {
        const auto wait = [](void* data) {
            const std::unique_ptr<std::future<void>> end(static_cast<std::future<void>*>(data));
            end->wait_for(std::chrono::seconds(10));
        };
        succeed(cudaLaunchHostFunc(stream, wait, new std::future<void>(end_.get_future())));
    }

private:
    std::promise<void> end_;
};

} // namespace

TEST_CASE_METHOD(Card, "a kernel that nvcc compiled into the program runs from a native function", "[cuda]") {
    Words lent = counting(1000);
    const Buffer<Word> own = adopt(*manager, memory, size, stream);
    manager->create_task(Affine, 1U, 5U, inout(lent)).spawn();
    manager->create_task(Affine, 3U, 7U, inout(own)).spawn();
    manager->create_task(Affine, 2U, 0U, inout(own.slice(1, 2))).spawn();
    manager->wait_all();
    CHECK(lent == counting(1000, 5));
    CHECK(read(memory, 4) == Words{7, 14, 14, 7});
}

TEST_CASE_METHOD(Card, "a frame passes from the program's stream through tasks and back, with no wait", "[cuda]") {
    manager->warm_up();
    // The driver may wait for the card when each of the device's two slots first takes memory.
    for (int slot = 0; slot < 2; ++slot) increment(adopt(*manager, memory, size, stream)).wait();
    {
        const Stall stall(stream);
        launch_affine(stream, 0, 7, memory, size);
        Buffer<Word> frame = adopt(*manager, memory, size, stream);
        const HTask first = increment(frame);
        for (int more = 0; more < 4; ++more) increment(frame);
        give_back(std::move(frame), stream);
        launch_affine(stream, 2, 0, memory, size);
        CHECK(!first.done());
    }
    CHECK(read(memory) == Words(size, 24));
    manager->wait_all();
    const Stats stats = manager->stats();
    CHECK(stats.bytes_uploaded + stats.bytes_downloaded + stats.bytes_copied == 0);
}

TEST_CASE_METHOD(Card, "tasks, replays and two streams take turns on adopted and allocated memory", "[cuda]") {
    const Buffer<Word> x =
        GENERATE(false, true) ? adopt(*manager, memory, size, stream) : manager->allocate<Word>(size);
    const Recording pieces = manager->record([&] {
        for (std::size_t first = 0; first < size; first += size / 64) increment(x.slice(first, size / 64));
    });
    Word expected = 0;
    for (int round = 0; round < 300; ++round) {
        round % 3 == 0 ? pieces.spawn() : increment(x);
        triple(x, round % 2 == 0 ? stream : nullptr);
        expected = (expected + 1) * 3;
    }
    CHECK(read(read_on(x, stream).data()) == Words(size, expected));
    CHECK(contents(x) == Words(size, expected));
}

TEST_CASE_METHOD(Card, "a replay finds other memory that has taken an adoption's place", "[cuda]") {
    for (const std::size_t first : {std::size_t{0}, size / 2}) {
        const Buffer<Word> x = adopt(*manager, memory + first, size / 2, stream);
        const Recording step = manager->record([&] { increment(x), increment(x); });
        for (int round = 0; round < 4; ++round) step.spawn();
    }
    CHECK(read(memory) == Words(size, 8));
}

TEST_CASE_METHOD(Card, "memory from a pool is adopted, also where a kernel cannot use it in place", "[cuda]") {
    Word* pooled = nullptr;
    succeed(cudaMallocAsync(reinterpret_cast<void**>(&pooled), 16 * sizeof(Word), stream));
    launch_affine(stream, 0, 4, pooled, 16);
    Buffer<Word> x = adopt(*manager, pooled + 1, 8, stream);
    manager->create_task(Increment4, inout(x)).NDrange({2}).spawn();
    give_back(std::move(x), stream);
    CHECK(read(pooled, 10) == Words{4, 5, 5, 5, 5, 5, 5, 5, 5, 4});
    succeed(cudaFreeAsync(pooled, stream));
}

TEST_CASE_METHOD(Card, "memory and streams that tasks could not use are refused by name", "[cuda]") {
    const auto refusal = [&](Word* data, std::size_t count, cudaStream_t on) {
        return message_of<UsageError>([&] { static_cast<void>(adopt(*manager, data, count, on)); });
    };
    Words ordinary(8);
    Word* pinned = nullptr;
    succeed(cudaMallocHost(reinterpret_cast<void**>(&pinned), bytes));
    CHECK_HOLDS(refusal(ordinary.data(), 8, stream), "a host pointer");
    CHECK_HOLDS(refusal(pinned, 8, stream), "a host pointer");
    succeed(cudaFreeHost(pinned));
    CHECK_HOLDS(refusal(nullptr, 8, stream), "a null pointer");
    CHECK_HOLDS(refusal(memory + 1, size, stream), "from the end of its allocation");

    cudaGraph_t graph = nullptr;
    succeed(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    CHECK_HOLDS(refusal(memory, size, stream), "is being captured");
    succeed(cudaStreamEndCapture(stream, &graph));
    succeed(cudaGraphDestroy(graph));

    // The runtime API works in whichever context is current.
    void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    const auto create = reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(dlsym(driver, "cuCtxCreate_v2"));
    const auto destroy = reinterpret_cast<CUresult (*)(CUcontext)>(dlsym(driver, "cuCtxDestroy_v2"));
    CUcontext other = nullptr;
    Word* others_memory = nullptr;
    cudaStream_t others_stream = nullptr;
    REQUIRE(create(&other, 0, 0) == CUDA_SUCCESS);
    succeed(cudaMalloc(reinterpret_cast<void**>(&others_memory), bytes));
    succeed(cudaStreamCreate(&others_stream));
    CHECK_HOLDS(refusal(others_memory, size, stream), "memory of another CUDA context");
    CHECK_HOLDS(refusal(memory, size, others_stream), "stream is of another CUDA context");
    REQUIRE(destroy(other) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(Card, "OpenCL kernels take turns with the program's stream, and reach its memory by a copy",
                 "[mixed]") {
    manager->gpu_register_source(ThroughOpenCl, "kernel void f(global uint* x) { ++x[get_global_id(0)]; }", "f");
    const Buffer<Word> x = manager->allocate<Word>(size);
    Word expected = 0;
    for (int round = 0; round < 20; ++round) {
        increment(x, ThroughOpenCl);
        triple(x, stream);
        expected = (expected + 1) * 3;
    }
    const Buffer<Word> own = adopt(*manager, memory, size, stream);
    CHECK_HOLDS(message_of<UsageError>([&] { increment(own, ThroughOpenCl); }), "only CUDA kernels can reach");
    manager->create_copy(x, own).spawn();
    CHECK(read(read_on(own, stream).data()) == Words(size, expected));
}

} // namespace stream_test

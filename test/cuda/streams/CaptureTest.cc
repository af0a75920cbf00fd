// Native functions that recordings capture. These need a card.

#include "Catch.h"
#include "Kernels.h"
#include "Workshop.h"

#include <ceria/cublas.h>

#include <atomic>
#include <stdexcept>

namespace capture_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Native = 10, CountDown };
constexpr int replays = 40;

struct Capturing : Workshop {
    Capturing() {
        start(Bench::real);
        manager->gpu_register_source(CountDown, "__global__ void count_down(unsigned* left) { --*left; }",
                                     "count_down");
    }

    template <class... Arguments>
    void call(const Arguments&... arguments) {
        manager->create_task(Native, arguments...).set_cpu(GPU_ANY).spawn();
    }
    void count_down(const Buffer<Word>& left) {
        manager->create_task(CountDown, inout(left)).no_NDrange().set_cpu(GPU_ANY).spawn();
    }

    /// The function adds 2 to each word of its range. It runs `replays` times in replays, and as often in a loop.
    template <class Function>
    void check_adds_two(Function function) {
        manager->gpu_register_native(Native, function, {.capturable = true});
        const Buffer<Word> x = manager->allocate<Word>(1000);
        const Buffer<Word> left = manager->adopt(Words{2 * replays});
        const Recording step = manager->record([&] {
            call(inout(x));
            call(inout(x));
            count_down(left);
        });
        for (int round = 0; round < replays; ++round) step.spawn();
        step.spawn_while(in(left), 1000).wait();
        CHECK(contents(x) == Words(1000, 8 * replays));
        CHECK(manager->stats().tasks == 3 * 2 * replays);
    }

    std::atomic<int> calls = 0;
};

} // namespace

TEST_CASE_METHOD(Capturing, "a captured function is not called again, and what it sets up is not repeated", "[.cuda]") {
    // Its word is 1 only if the constructor's launch has run exactly once.
    struct Setup {
        explicit Setup(const CudaStream& worker) {
            check_cuda(cudaMalloc(reinterpret_cast<void**>(&word), sizeof *word), "cudaMalloc");
            check_cuda(cudaMemset(word, 0, sizeof *word), "cudaMemset");
            check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
            stream_test::launch_affine(worker.stream, 1, 1, word, 1);
        }
        Setup(const Setup&) = delete;
        Setup& operator=(const Setup&) = delete;
        ~Setup() { cudaFree(word); }

        Word* word = nullptr;
    };
    std::atomic<Word*> word = nullptr;
    check_adds_two([&](const CudaStream& worker, CudaRange<Word> x) {
        ++calls;
        word = worker.own<Setup>().word;
        stream_test::affine_on(worker, 1, 2, x);
    });
    CHECK(calls < replays);
    Word setups = 0;
    check_cuda(cudaMemcpy(&setups, word, sizeof setups, cudaMemcpyDeviceToHost), "cudaMemcpy");
    CHECK(setups == 1);
}

TEST_CASE_METHOD(Capturing, "a function that waits for its stream is called in each replay after all", "[.cuda]") {
    check_adds_two([&](const CudaStream& worker, CudaRange<Word> x) {
        ++calls;
        stream_test::affine_on(worker, 1, 2, x);
        check_cuda(cudaStreamSynchronize(worker.stream), "cudaStreamSynchronize");
    });
    CHECK(calls >= 4 * replays);
}

TEST_CASE_METHOD(Capturing, "so is one that keeps using the stream that it had outside recordings", "[.cuda]") {
    CudaStream first;
    manager->on_each_worker(GPU_ANY, [&](const CudaStream& worker) { first = worker; });
    check_adds_two([&](const CudaStream& /*worker*/, CudaRange<Word> x) {
        ++calls;
        stream_test::affine_on(first, 1, 2, x);
    });
    CHECK(calls >= 4 * replays);
}

TEST_CASE_METHOD(Capturing, "so is one that copies from host memory", "[.cuda]") {
    check_adds_two([&](const CudaStream& worker, CudaRange<Word> x) {
        ++calls;
        // The address of a local variable means nothing once the call has returned.
        const Word unused = 0;
        struct Sink {
            explicit Sink(const CudaStream& /*worker*/) { check_cuda(cudaMalloc(&memory, sizeof(Word)), "cudaMalloc"); }
            Sink(const Sink&) = delete;
            Sink& operator=(const Sink&) = delete;
            ~Sink() { cudaFree(memory); }

            void* memory = nullptr;
        };
        check_cuda(cudaMemcpyAsync(worker.own<Sink>().memory, &unused, sizeof unused, cudaMemcpyDefault, worker.stream),
                   "cudaMemcpyAsync");
        stream_test::affine_on(worker, 1, 2, x);
    });
    CHECK(calls >= 4 * replays);
}

TEST_CASE_METHOD(Capturing, "a copy within the card is captured, and so is a call that enqueues nothing", "[.cuda]") {
    const auto copy = [&](const CudaStream& worker, bool copies, CudaRange<const Word> from, CudaRange<Word> to) {
        ++calls;
        if (!copies) return;
        check_cuda(cudaMemcpyAsync(to.data, from.data, to.size() * sizeof(Word), cudaMemcpyDefault, worker.stream),
                   "cudaMemcpyAsync");
    };
    manager->gpu_register_native(Native, copy, {.capturable = true});
    const Buffer<Word> left = manager->adopt(Words{100});
    const Buffer<Word> seen = manager->allocate<Word>(1);
    const Recording step = manager->record([&] {
        call(true, in(left), overwrite(seen));
        count_down(left);
        call(false, in(left), inout(seen));
    });
    step.spawn_while(in(left), 60).wait();
    CHECK(contents(seen) == Words{41});
    CHECK(calls < 30);
}

TEST_CASE_METHOD(Capturing, "cuBLAS is captured in replays and loops, on one stream or several", "[.cuda]") {
    constexpr int side = 64;
    const auto gemm = [&](const CudaStream& worker, CudaRange<const double> a, CudaRange<double> c) {
        ++calls;
        const double one = 1;
        check_cublas(cublasDgemm(cublas(worker), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, a.data, side, a.data,
                                 side, &one, c.data, static_cast<int>(c.ld)),
                     "cublasDgemm");
    };
    manager->gpu_register_native(Native, gemm, {.concurrent = GENERATE(false, true), .capturable = true});
    constexpr std::size_t tiles = 4;
    const Buffer<double> a = manager->adopt(std::vector<double>(std::size_t{side} * side, 1));
    const Buffer<double> c = manager->allocate<double>(tiles * side * side);
    const Buffer<Word> left = manager->adopt(Words{2 * replays});
    const Recording step = manager->record([&] {
        for (std::size_t i = 0; i < tiles; ++i)
            call(in(a), inout(pitched(tile(c, tiles * side, 0, i * side, side, side))));
        count_down(left);
    });
    for (int round = 0; round < replays; ++round) step.spawn();
    step.spawn_while(in(left), 1000).wait();
    CHECK(std::ranges::count(c.read(), 2.0 * replays * side) == std::ssize(c));
    CHECK(calls < int{tiles} * replays / 2);
}

TEST_CASE_METHOD(Capturing, "what a capturable function throws is its replay's error", "[.cuda]") {
    const auto refuse = [](const CudaStream& /*worker*/, CudaRange<Word> /*x*/) { throw std::domain_error("planned"); };
    manager->gpu_register_native(Native, refuse, {.capturable = true});
    const Buffer<Word> left = manager->allocate<Word>(1);
    const Recording step = manager->record([&] {
        count_down(left);
        call(inout(left));
    });
    for (int round = 0; round < 4; ++round) {
        left.write()[0] = 1;
        CHECK_THROWS_WITH(step.spawn().wait(), "planned");
        CHECK_THROWS_AS(left.read(), Skipped);
    }
}

} // namespace capture_test

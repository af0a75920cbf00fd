// These need a card: those marked `cuda` on that back end alone, and `mixed` on one that OpenCL drives too.

#include "Catch.h"
#include "Gate.h"
#include "Variable.h"
#include "Workshop.h"
#include "cuda/Libraries.h"
#include "cuda/TwinBackend.h"
#include "cuda/WholeFiles.h"
#include "program/TempFolder.h"

#include <ceria/cuda.h>
#include <ceria/opencl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>
#include <set>
#include <stdexcept>

namespace cuda_task_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Command { Saxpy = 10, Ids, Sum, Shift, Scale, Count, Bounded, Native, Other };

constexpr const char* kernels = R"(
    #define I (blockIdx.x * blockDim.x + threadIdx.x)
    struct Motion { int count; float4 step; };
    __device__ unsigned calls;
    __global__ void saxpy(float a, const float* x, float* y) { y[I] += a * (x ? x[I] : 1); }
    __global__ void ids(unsigned* out) {
        const unsigned y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
        const unsigned i = (z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + I;
        out[i] += i + 1000 * gridDim.z * blockDim.z;
    }
    __global__ void sum(const int* x, int* total) {
        extern __shared__ int scratch[];
        scratch[threadIdx.x] = x[I];
        __syncthreads();
        if (threadIdx.x == 0) for (int i = 0; i < blockDim.x; ++i) total[blockIdx.x] += scratch[i];
    }
    __global__ void shift(Motion motion, char sign, float4* points) {
        motion.count += I;
        points[I].w += sign * motion.count * motion.step.y;
    }
    template <class T> __global__ void scale(const long* params, T* x) { x[I] *= params[0]; }
    __global__ void count(unsigned* before) { *before = atomicAdd(&calls, 1); }
    __global__ void __launch_bounds__(64) bounded(unsigned* x) { x[I] = blockDim.x; })";

struct alignas(16) Motion {
    std::int32_t count;
    alignas(16) std::array<float, 4> step;
};

struct Card {
    Card() {
        int command = Saxpy;
        for (const char* name : {"saxpy", "ids", "sum", "shift", "scale<double>", "count", "bounded"})
            manager.gpu_register_source(command++, kernels, name);
    }

    /// Spawns the tasks behind a gate, so that they reach the card together. Returns the launches that they took.
    template <class Make>
    std::uint64_t flood(std::size_t tasks, Make make) {
        const std::uint64_t before = manager.stats().launches;
        Gate open;
        const HTask gate = manager.create_task([&] { open.pass(); }).spawn();
        for (std::size_t i = 0; i < tasks; ++i) make(i).wait_for(gate).spawn();
        open.open();
        manager.wait_all();
        return manager.stats().launches - before;
    }

    TaskManager manager{{.devices = "cuda", .device_memory = 200 << 20}};
};

void set_words(const CudaStream& worker, Word value, CudaRange<Word> x) {
    using namespace detail;
    CERIA_CU(cuMemsetD2D32Async, address_of(x.data), x.ld * sizeof(Word), value, x.cols, x.rows, worker.stream);
    if (value == 13) throw std::domain_error("planned");
}

std::size_t open_files() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

} // namespace

TEST_CASE_METHOD(Card, "CUDA tasks fuse, each with its own values and its own view of the grid", "[.cuda]") {
    const Extent range = GENERATE(Extent{1009}, Extent{7, 11}, Extent{3, 4, 5});
    const std::size_t items = range.sizes[0] * range.sizes[1] * range.sizes[2];
    // The word after each range would show an extra thread.
    std::vector<Words> outs(64, Words(items + 1));
    const std::uint64_t launches =
        flood(outs.size(), [&](std::size_t i) { return manager.create_task(Ids, inout(outs[i])).NDrange(range); });
    Words expected = counting(items, 1000 * static_cast<Word>(range.sizes[2]));
    expected.push_back(0);
    CHECK(outs == std::vector(64, expected));
    CHECK(launches < 16);
}

TEST_CASE_METHOD(Card, "structs, bytes, params and empty ranges reach CUDA kernels, fused or alone", "[.cuda]") {
    const std::size_t tasks = GENERATE(1, 40);
    std::vector<float> points(8 * tasks);
    flood(tasks, [&](std::size_t i) {
        return manager.create_task(Shift, Motion{int(i), {1, 2, 3, 4}}, -1, inout(&points[8 * i], 8)).NDrange({2});
    });
    flood(tasks, [&](std::size_t i) {
        return manager.create_task(Saxpy, i, in(points.data(), 0), inout(&points[8 * i + 7], 1)).no_NDrange();
    });
    std::vector<double> doubles(tasks, 0.5);
    flood(tasks,
          [&](std::size_t i) { return manager.create_task(Scale).set_param(0, i).set_inData(0, doubles[i]).flip(); });
    for (std::size_t i = 0; i < tasks; ++i) {
        CHECK(points[8 * i + 3] == -2.0F * float(i));
        CHECK(points[8 * i + 7] == -2.0F * float(i + 1) + float(i));
        CHECK(doubles[i] == 0.5 * double(i));
    }
}

TEST_CASE_METHOD(Card, "a local argument is a CUDA kernel's dynamic shared memory", "[.cuda]") {
    const std::vector<int> x(2048, 3);
    std::vector<int> totals(40);
    const std::size_t scratch = GENERATE(1024, 15000); // Also past the 48 KiB that a kernel has unless it asks.
    flood(20, [&](std::size_t i) {
        return manager.create_task(Sum, in(x), local<int>(scratch), inout(&totals[2 * i], 2)).NDrange({2048}, {1024});
    });
    CHECK(totals == std::vector(40, 3072));
    const auto refusal = [&](const auto&... arguments) {
        return message_of<ArgumentError>([&] { manager.create_task(Sum, arguments...).NDrange({64}).spawn().wait(); });
    };
    CHECK_HOLDS(refusal(in(x), inout(totals)), "local<T>(n) for its dynamic shared memory");
    CHECK_HOLDS(refusal(in(x), inout(totals), local<int>(1 << 28)), "1073741824 bytes of local memory");
    std::vector<float> floats(64);
    CHECK_HOLDS(refusal(local<int>(64), in(floats), inout(totals)),
                "argument 2 is a range of 64 float, but <source> declares `int const*`");
}

TEST_CASE_METHOD(Card, "fused and lone launches share a module's variables", "[.cuda]") {
    Words before(33);
    manager.create_task(Count, overwrite(before.back())).no_NDrange().spawn().wait();
    flood(32, [&](std::size_t i) { return manager.create_task(Count, overwrite(before[i])).no_NDrange(); });
    std::ranges::sort(before);
    CHECK(before == counting(33));
}

TEST_CASE_METHOD(Card, "a CUDA kernel that reads an unset constant is refused, and its neighbour runs", "[.cuda]") {
    const char* const source = R"(
        __constant__ unsigned unset[2], zeros[2] = {0, 0}, odd[2] = {1, 3};
        __global__ void reads_unset(unsigned* x) { x[threadIdx.x] = unset[threadIdx.x]; }
        __global__ void reads_set(unsigned* x) { x[threadIdx.x] = zeros[threadIdx.x] + odd[threadIdx.x]; })";
    manager.gpu_register_source(Native, source, "reads_unset");
    manager.gpu_register_source(Other, source, "reads_set");
    Words refused(2, 7);
    Words x(2);
    HTask task = manager.create_task(Native, inout(refused)).NDrange({2}, {2});
    CHECK_HOLDS(message_of<ArgumentError>([&] { task.spawn().wait(); }), "`__constant__ unset`, which has no value");
    manager.create_task(Other, overwrite(x)).NDrange({2}, {2}).spawn().wait();
    CHECK(refused == Words(2, 7));
    CHECK(x == Words{1, 3});
}

TEST_CASE_METHOD(Card, "the kernels of a whole program and of a .ptx file run, alone and fused", "[.cuda]") {
    enum { Step = Other + 1, Twice, Add, Negate, Ramp };
    struct Amount {
        short by;
        double unused;
    };
    const TempFolder folder;
    const auto program = folder.write("main.cu", program_with_host_code);
    int command = Step;
    // The architecture is older than the card's.
    for (const char* name : {"step", "twice", "add<unsigned, 2>", "negate"})
        manager.gpu_register_task(command++, program, name, "-arch=sm_75");
    manager.gpu_register_task(Ramp, folder.write("ramp.ptx", written_ptx), "ramp");

    const std::size_t tasks = GENERATE(1, 64);
    const Word start = 10;
    std::vector<Words> words(tasks, Words(3));
    std::vector<int> ints(tasks, 1);
    const auto each = [&](auto make) { CHECK(flood(tasks, make) < 16); };
    each([&](std::size_t i) {
        return manager.create_task(Step, Amount{short(i), 0}, in(start), overwrite(words[i])).NDrange({3}, {3});
    });
    each([&](std::size_t i) { return manager.create_task(Twice, inout(words[i])).NDrange({3}, {3}); });
    each([&](std::size_t i) { return manager.create_task(Add, inout(words[i])).NDrange({3}, {3}); });
    each([&](std::size_t i) { return manager.create_task(Ramp, inout(words[i]), -int(i), 4).NDrange({2}, {2}); });
    each([&](std::size_t i) { return manager.create_task(Negate, i, inout(ints[i])).no_NDrange(); });
    for (Word i = 0; i < tasks; ++i) {
        CHECK(words[i] == Words{22 + 2 * i, 22 + 2 * i, 22 + i});
        CHECK(ints[i] == int(i) - 1);
    }
    HTask mistyped = manager.create_task(Twice, inout(ints)).no_NDrange();
    CHECK_HOLDS(message_of<ArgumentError>([&] { mistyped.spawn().wait(); }), "`unsigned int*`");
}

TEST_CASE("the cache keeps a build of nvcc's until a header of the system changes", "[.cuda]") {
    const TempFolder headers;
    const TempFolder cache;
    const Variable path("CPATH", headers.path().c_str());
    const auto run = [&](Word expected, std::uint64_t builds) {
        TaskManager manager({.devices = "cuda", .cache_dir = cache.path()});
        manager.gpu_register_source(
            Other, "#include <ctime>\n#include <value.h>\n__global__ void k(unsigned* x) { *x = VALUE; }", "k");
        Word x = 0;
        manager.create_task(Other, overwrite(x)).no_NDrange().spawn().wait();
        CHECK(x == expected);
        CHECK(manager.stats().programs_built == builds);
    };
    headers.write("value.h", "#define VALUE 1");
    run(1, 1);
    run(1, 0);
    headers.write("value.h", "#define VALUE 2");
    run(2, 1);
}

TEST_CASE_METHOD(Card, "an identity of eight bytes fills a private copy of any length", "[.cuda]") {
    const std::size_t size = GENERATE(1, 8191, 8192, 8193, 16'384, 1'000'003);
    manager.gpu_register_source(Other, "__global__ void touch(double* x) { *x = -1; }", "touch");
    std::vector<double> least(size, 5);
    manager.create_task(Other, reduce(least, std::ranges::min, 0.1)).no_NDrange().spawn().wait();
    CHECK(least.front() == -1);
    CHECK(static_cast<std::size_t>(std::ranges::count(least, 0.1)) == size - 1);
}

TEST_CASE_METHOD(Card, "a block or a grid that a CUDA kernel cannot have fails that task alone", "[.cuda]") {
    Words x(256);
    CHECK_THROWS_AS(manager.create_task(Bounded, inout(x)).NDrange({256}, {128}).spawn().wait(), ArgumentError);
    CHECK_THROWS_AS(manager.create_task(Bounded, inout(x)).NDrange({1, 70001}, {1, 1}).spawn().wait(), ArgumentError);
    manager.create_task(Bounded, inout(x)).NDrange({256}).spawn().wait();
    CHECK(x == Words(256, 64));
}

TEST_CASE("a second manager loads CUDA kernels from the cache", "[.cuda]") {
    Card().manager.warm_up();
    Card second;
    second.manager.warm_up();
    CHECK(second.manager.stats().programs_built == 0);
    CHECK(second.manager.stats().cache_hits == 2);
}

TEST_CASE("a CUDA native function gets a stream, device pointers and its worker's own objects", "[.cuda]") {
    struct Handle {
        explicit Handle(const CudaStream& /*worker*/) {}
        std::shared_ptr<int> witness;
    };
    const auto witness = std::make_shared<int>();
    Words matrix(16, 1);
    Words spoilt(4);
    {
        TaskManager manager({.devices = "cuda"});
        manager.gpu_register_native(Native, set_words);
        manager.create_task(Native, 7, inout(tile(matrix, 4, 1, 1, 2, 2))).spawn();
        CHECK_THROWS_AS(manager.create_task(Native, 13, inout(spoilt)).spawn().wait(), std::domain_error);
        manager.on_each_worker(gpu(0), [&](const CudaStream& worker) { worker.own<Handle>().witness = witness; });
        manager.on_each_worker(gpu(0),
                               [&](const CudaStream& worker) { CHECK(worker.own<Handle>().witness == witness); });
    }
    CHECK(matrix == Words{1, 1, 1, 1, 1, 7, 7, 1, 1, 7, 7, 1, 1, 1, 1, 1});
    CHECK(witness.use_count() == 1);
}

TEST_CASE("native functions that ask for it get streams of their own, and keep their order", "[.cuda]") {
    struct Handle {
        explicit Handle(const CudaStream& worker) : stream(worker.stream) {}
        CUstream stream;
    };
    const bool concurrent = GENERATE(false, true);
    constexpr std::size_t parts = 16;
    constexpr std::size_t words = 1 << 20;
    std::set<CUstream> streams;
    TaskManager manager({.devices = "cuda"});
    manager.gpu_register_native(Native,
                                [&](const CudaStream& worker, CudaRange<const Word> from, CudaRange<Word> to) {
                                    if (worker.own<Handle>().stream != worker.stream) throw std::logic_error("shared");
                                    streams.insert(worker.stream);
                                    detail::cu().cuMemcpyDtoDAsync(detail::address_of(to.data),
                                                                   detail::address_of(from.data),
                                                                   to.size() * sizeof(Word), worker.stream);
                                },
                                {.concurrent = concurrent});
    Words start(parts * words);
    std::iota(start.begin(), start.end(), 0);
    std::vector<Buffer<Word>> rows{manager.adopt(Words(start))};
    while (rows.size() < 8) {
        rows.push_back(manager.allocate<Word>(start.size()));
        for (std::size_t at = 0; at < start.size(); at += words)
            manager.create_task(Native, in(rows.rbegin()[1].slice(at, words)), overwrite(rows.back().slice(at, words)))
                .spawn();
    }
    CHECK(bool(contents(rows.back()) == start));
    CHECK((streams.size() > 1) == concurrent);
}

TEST_CASE_METHOD(Card, "a replayed chain whose links start early reads what the link before wrote", "[.cuda]") {
    manager.gpu_register_source(Other, R"(
        __global__ void turn(const unsigned* __restrict__ from, unsigned* __restrict__ to) {
            const unsigned n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
            to[i] = from[n - 1 - i] + 1;
        })",
                                "turn");
    // Several chains make fused links.
    const std::size_t chains = GENERATE(1, 4);
    constexpr std::size_t words = 8192;
    constexpr Word links = 500;
    constexpr Word replays = 20;
    const std::array rows{manager.allocate<Word>(chains * words), manager.allocate<Word>(chains * words)};
    std::ranges::fill(rows[0].write(), 0);
    const Recording recording = manager.record([&] {
        for (Word link = 0; link < links; ++link) {
            for (std::size_t at = 0; at < chains * words; at += words) {
                manager
                    .create_task(Other, in(rows[link % 2].slice(at, words)),
                                 overwrite(rows[1 - link % 2].slice(at, words)))
                    .NDrange({words}, {256})
                    .spawn();
            }
        }
    });
    for (Word replay = 0; replay < replays; ++replay) recording.spawn();
    CHECK(bool(contents(rows[0]) == Words(chains * words, links * replays)));
}

TEST_CASE_METHOD(Card, "an adopted array is pinned until its last handle goes", "[.cuda]") {
    const std::size_t n = 3'000'001;
    for (int round = 0; round < 3; ++round) {
        std::vector<float> y(n + 1, float(round));
        const auto is_pinned = [&] {
            bool is_refused = false;
            manager.on_each_worker(gpu(0), [&](const CudaStream& /*worker*/) {
                is_refused = detail::cu().cuMemHostRegister(&y[n / 2], 4, 0) != CUDA_SUCCESS;
                if (!is_refused) detail::cu().cuMemHostUnregister(&y[n / 2]);
            });
            return is_refused;
        };
        {
            const Buffer<float> buffer = manager.adopt(&y[1], n);
            manager.create_task(Saxpy, 2, in(buffer.slice(0, 0)), inout(buffer)).NDrange({n}).spawn().wait();
            CHECK(is_pinned());
        }
        CHECK_FALSE(is_pinned());
        CHECK(std::ranges::count(y, float(round + 2)) == n);
    }
}

TEST_CASE_METHOD(Card, "a replay's graph does not outlast the arenas that it was made for", "[.cuda]") {
    std::vector<float> y(256);
    std::vector<float> large(50'000'000);
    const auto add_one = [&](std::span<float> to) {
        manager.create_task(Saxpy, 1, in(y.data(), 0), inout(to)).NDrange({256}).spawn();
    };
    const Recording recording = manager.record([&] {
        add_one(y);
        add_one(y);
    });
    for (int round = 0; round < 7; ++round) {
        // More than any arena holds, and more than the budget leaves, so that they are all made anew.
        round == 3 ? add_one(large) : static_cast<void>(recording.spawn());
        manager.wait_all();
    }
    CHECK(y == std::vector<float>(256, 12));
}

TEST_CASE("data passes between two CUDA devices without the host", "[.cuda]") {
    TaskManager manager({}, std::make_unique<TwinBackend>(Config()));
    manager.gpu_register_source(Saxpy, kernels, "saxpy");
    const Buffer<float> y = manager.allocate<float>(1 << 20);
    for (int turn = 0; turn < 6; ++turn)
        manager.create_task(Saxpy, 1, in(y.slice(0, 0)), inout(y)).NDrange({y.size()}).set_cpu(gpu(turn % 2)).spawn();
    manager.wait_all();
    CHECK(manager.stats().bytes_downloaded == 0);
    CHECK(std::ranges::count(y.read(), 6.0F) == 1 << 20);
}

TEST_CASE("a peer gets what a kernel has written to a surface", "[.cuda]") {
    TaskManager manager({}, std::make_unique<TwinBackend>(Config()));
    const char* const source = R"(__global__ void bump(cudaSurfaceObject_t s) {
        surf2Dwrite(surf2Dread<unsigned>(s, 4 * threadIdx.x, blockIdx.y) + 1, s, 4 * threadIdx.x, blockIdx.y);
    })";
    manager.gpu_register_source(Other, source, "bump");
    const Buffer<Word> y = manager.allocate<Word>(64 * 64);
    for (int turn = 0; turn < 6; ++turn) {
        manager.create_task(Other, image(inout(y), {64, 64}, {ImageChannels::r, ImageScalar::u32}))
            .NDrange({64, 64}, {64, 1})
            .set_cpu(gpu(turn % 2))
            .spawn();
    }
    manager.wait_all();
    CHECK(manager.stats().bytes_downloaded == 0);
    CHECK(contents(y) == Words(y.size(), 6));
}

TEST_CASE_METHOD(Workshop, "one card runs both back ends on one copy of the data, whichever comes first", "[.mixed]") {
    const bool starts_with_cuda = GENERATE(false, true);
    std::size_t files = 0;
    for (int round = 0; round < 3; ++round) {
        files = round == 2 ? open_files() : 0;
        start(Bench::real);
        CHECK(manager->devices().front().backend == "OpenCL+CUDA");
        manager->gpu_register_native(Native, set_words);
        manager->gpu_register_native(Other, [](const OpenClQueue& queue, Word value, OpenClRange<Word> x) {
            check_opencl(clEnqueueFillBuffer(queue.queue, x.memory, &value, sizeof value, 0,
                                             x.size() * sizeof value / 2, 0, nullptr, nullptr),
                         "clEnqueueFillBuffer");
        });
        // Of the workshop's commands, Increment and Add have CUDA kernels, and Assign and Number OpenCL ones.
        const std::size_t n = 1 << 24;
        const Buffer<Word> x = manager->allocate<Word>(n);
        const Buffer<Word> y = manager->allocate<Word>(n);
        task(starts_with_cuda ? Increment : Number, gpu(0), inout(x)).spawn().wait();
        task(Number, gpu(0), overwrite(y)).spawn();
        task(Add, gpu(0), in(y), inout(x)).spawn();
        task(Assign, gpu(0), in(x), overwrite(y)).spawn();
        manager->create_task(Native, 5, inout(y.slice(1000, 10))).set_cpu(gpu(0)).spawn();
        manager->create_task(Other, 6, inout(y.slice(1004, 8))).set_cpu(gpu(0)).spawn();
        task(Increment, gpu(0), inout(y)).spawn().wait();
        CHECK(uploaded() + downloaded() == 0);

        Words expected(n);
        for (Word i = 0; i < n; ++i) expected[i] = (starts_with_cuda ? 1 : i) + i + 1;
        std::fill_n(&expected[1000], 10, 6);
        std::fill_n(&expected[1004], 4, 7);
        CHECK((contents(y) == expected));
        manager.reset();
    }
    CHECK(open_files() <= files);
}

} // namespace cuda_task_test

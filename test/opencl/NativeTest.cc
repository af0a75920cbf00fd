#include "Catch.h"
#include "Workshop.h"

#include <ceria/opencl.h>

#include <clblast_c.h>

#include <atomic>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace native_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Native { SetAll = 10, Gemv };

/// Throws for a value of 13.
void set_all(const OpenClQueue& device, Word value, OpenClRange<Word> x) {
    if (value == 13) throw std::domain_error("unlucky");
    for (std::size_t row = 0; row < x.rows; ++row) {
        const std::size_t first = (x.offset + row * x.ld) * sizeof(Word);
        check_opencl(clEnqueueFillBuffer(device.queue, x.memory, &value, sizeof value, first, x.cols * sizeof(Word), 0,
                                         nullptr, nullptr),
                     "clEnqueueFillBuffer");
    }
}

} // namespace

TEST_CASE_METHOD(Workshop, "a native function calls CLBlast on the task's queue, with a tile's offset and ld",
                 "[device]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    manager->gpu_register_native(Gemv, [](const OpenClQueue& device, float alpha, OpenClRange<const float> a,
                                          OpenClRange<const float> x, OpenClRange<float> y) {
        cl_command_queue queue = device.queue;
        check_opencl(CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, a.rows, a.cols, alpha, a.memory, a.offset,
                                  a.ld, x.memory, x.offset, 1, 1, y.memory, y.offset, 1, &queue, nullptr),
                     "CLBlastSgemv");
    });
    std::vector<float> elements(20);
    std::iota(elements.begin(), elements.end(), 0.0F);
    const Buffer<float> matrix = manager->adopt(std::move(elements));
    if (GENERATE(false, true)) {
        matrix.prefetch(GPU_ANY);
        manager->wait_all();
    }
    const std::vector<float> x{1, 10, 100};
    std::vector<float> y{1, 2};
    for (int i = 0; i < 2; ++i) manager->create_task(Gemv, 2, in(tile(matrix, 5, 2, 1, 2, 3)), in(x), inout(y)).spawn();
    manager->wait_all();
    CHECK(y == std::vector<float>{1 + 4 * 1431, 2 + 4 * 1986});
    // CLBlast's cache would otherwise keep the context until after the drivers have gone.
    CLBlastClearCache();
}

TEST_CASE_METHOD(Workshop, "native functions and kernels chain on the device", "[device]") {
    start(GENERATE(Bench::real, Bench::real_in_place)).gpu_register_native(SetAll, set_all);
    const Buffer<Word> x = manager->allocate<Word>(9);
    for (Word value = 1; value < 4; ++value) {
        task(Increment, GPU_ANY, inout(x)).spawn();
        manager->create_task(SetAll, value, overwrite(tile(x, 3, 1, 1, 2, 2))).spawn();
    }
    task(Increment, GPU_ANY, inout(x)).spawn().wait();
    CHECK(uploaded() + downloaded() == 0);
    CHECK(contents(x) == Words(9, 4));
}

TEST_CASE_METHOD(Workshop, "concurrent native functions keep their order with kernels", "[device]") {
    start(GENERATE(Bench::real, Bench::real_in_place)).gpu_register_native(SetAll, set_all, {.concurrent = true});
    // Every other part is misaligned for a sub-buffer, and gets a copy.
    constexpr std::size_t part = 128 * 1024 + 64;
    const Buffer<Word> x = manager->allocate<Word>(16 * part);
    for (Word value = 1; value < 5; ++value) {
        for (std::size_t at = 0; at < x.size(); at += part)
            manager->create_task(SetAll, value, overwrite(x.slice(at, part))).spawn();
        task(Increment, GPU_ANY, inout(x)).spawn();
    }
    CHECK(bool(contents(x) == Words(x.size(), 5)));
}

TEST_CASE_METHOD(Workshop, "what a native function throws fails its task alone", "[device]") {
    start(GENERATE(Bench::real, Bench::real_in_place)).gpu_register_native(SetAll, set_all);
    Words x(2);
    Words y{7, 7};
    Words z(2);
    manager->create_task(SetAll, 13, overwrite(x)).spawn();
    const HTask reader = task(Assign, GPU_ANY, in(x), overwrite(y)).spawn();
    manager->create_task(SetAll, 5, overwrite(z)).spawn();
    CHECK_THROWS_AS(manager->wait_all(), std::domain_error);
    CHECK_THROWS_AS(reader.wait(), Skipped);
    CHECK(y == Words{7, 7});
    CHECK(z == Words{5, 5});

    std::vector<float> reals(2);
    CHECK_HOLDS(message_of<ArgumentError>([&] { manager->create_task(SetAll, 1, inout(reals)).spawn().wait(); }),
                "the native function declares `range of unsigned int`");
    CHECK_THROWS_AS(manager->create_task(SetAll, 1, in(x)).spawn().wait(), ArgumentError);
    CHECK_THROWS_AS(manager->gpu_register_native(Increment, set_all), UsageError);
    manager->gpu_register_native(Gemv, [this](const OpenClQueue&) { manager->wait_all(); });
    CHECK_HOLDS(message_of<UsageError>([&] { manager->create_task(Gemv).spawn().wait(); }), "may not wait");
}

TEST_CASE_METHOD(Workshop, "on_each_worker sets up and tears down on each worker's own thread", "[device]") {
    start(Bench::real);
    static thread_local int handle = 0;
    std::mutex mutex;
    std::map<std::thread::id, Where> threads;
    manager->on_each_worker(ANY, [&](Where worker) {
        const std::lock_guard lock(mutex);
        threads[std::this_thread::get_id()] = worker;
        handle = 1;
    });
    CHECK(threads.size() == 2 + manager->devices().size());
    cl_command_queue queue = nullptr;
    manager->on_each_worker(gpu(0), [&](const OpenClQueue& device) { queue = device.queue; });

    std::atomic<int> uses = 0;
    manager->gpu_register_native(SetAll,
                                 [&](const OpenClQueue& device) { uses += device.queue == queue ? handle : 0; });
    manager->register_task(SetAll, [&] { uses += handle; });
    for (int i = 0; i < 100; ++i) manager->create_task(SetAll).set_cpu(i % 2 == 0 ? CPU_ANY : gpu(0)).spawn();
    manager->on_each_worker(ANY, [] { handle = 0; });
    CHECK(uses == 100);
    CHECK(manager->stats().tasks == 100);

    CHECK_THROWS_AS(manager->on_each_worker(GPU_ANY, [] { throw std::domain_error("planned"); }), std::domain_error);
    CHECK_THROWS_AS(manager->on_each_worker(cpu(2), [] {}), NoWorker);
    CHECK_THROWS_AS(manager->on_each_worker(gpu(30), [] {}), NoWorker);
    CHECK_THROWS_AS(manager->on_each_worker(IO_ANY, [] {}), UsageError);
    CHECK_NOTHROW(manager->wait_all());
}

TEST_CASE_METHOD(Workshop, "a native function takes a pitched tile with the host's ld, and scratch memory",
                 "[device]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    manager->gpu_register_native(SetAll, [](const OpenClQueue& device, OpenClRange<Word> x, OpenClRange<Word> own) {
        set_all(device, 9, own);
        set_all(device, static_cast<Word>(100 * x.ld + own.cols), x);
    });
    const Buffer<Word> matrix = manager->adopt(Words(9, 1));
    manager->create_task(SetAll, overwrite(pitched(tile(matrix, 3, 1, 1, 2, 2))), scratch<Word>(7)).spawn();
    CHECK(contents(matrix) == Words{1, 1, 1, 1, 307, 307, 1, 307, 307});
}

} // namespace native_test

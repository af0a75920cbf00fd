// A manager in the program's own OpenCL context.

#include "Catch.h"
#include "Workshop.h"
#include "opencl/OpenCl.h"

#include <ceria/opencl.h>

#include <chrono>
#include <optional>
#include <thread>

namespace own_context_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t size = 4096;
constexpr std::size_t bytes = size * sizeof(Word);
constexpr const char* source = R"(
    kernel void increment(global uint* x) { ++x[get_global_id(0)]; }
    kernel void increment4(global uint4* x) { x[get_global_id(0)] += 1; })";
enum Command { Increment, Increment4, Clear };

/// The device that a manager takes by default.
cl::Device usual_device() {
    cl::Device device;
    TaskManager().on_each_worker(gpu(0), [&](const OpenClQueue& queue) { device = cl::Device(queue.device, true); });
    return device;
}

struct Program {
    Program() {
        Config config;
        config.devices = "";
        config.opencl_context = context();
        manager.emplace(config);
        manager->gpu_register_source(Increment, source, "increment");
        manager->gpu_register_source(Increment4, source, "increment4");
    }

    [[nodiscard]] cl::Buffer make_buffer(cl_mem_flags flags = CL_MEM_READ_WRITE) const {
        Words words = counting(size);
        return {context, flags | CL_MEM_COPY_HOST_PTR, bytes, words.data()};
    }
    [[nodiscard]] Words read(const cl::Buffer& buffer) const {
        Words words(size);
        check_opencl(queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, words.data()), "clEnqueueReadBuffer");
        return words;
    }
    HTask increment(const Buffer<Word>& x) {
        return manager->create_task(Increment, inout(x)).NDrange({x.size()}).spawn();
    }

    cl::Device device = usual_device();
    cl::Context context{device};
    cl::CommandQueue queue{context, device};
    std::optional<TaskManager> manager;
};

/// Holds up all that a queue is given while this lives.
class Stall {
public:
    Stall(const cl::Context& context, const cl::CommandQueue& queue) : event_(context) {
        check_opencl(clEnqueueBarrierWithWaitList(queue(), 1, &event_(), nullptr), "clEnqueueBarrierWithWaitList");
    }
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
    ~Stall() { event_.setStatus(CL_COMPLETE); }

private:
    cl::UserEvent event_;
};

} // namespace

TEST_CASE_METHOD(Program, "a cl_mem passes from the program's queue through tasks and back, with no wait", "[device]") {
    const cl::Buffer frame = make_buffer();
    // A driver may wait for its device in a first launch, or an allocation.
    increment(adopt<Word>(*manager, frame(), size, queue())).wait();
    Words seen(size);
    {
        const Stall stall(context, queue);
        check_opencl(queue.enqueueFillBuffer(frame, Word{7}, 0, bytes), "clEnqueueFillBuffer");
        Buffer<Word> x = adopt<Word>(*manager, frame(), size, queue());
        const HTask first = increment(x);
        for (int more = 0; more < 4; ++more) increment(x);
        give_back(std::move(x), queue());
        check_opencl(queue.enqueueReadBuffer(frame, CL_FALSE, 0, bytes, seen.data()), "clEnqueueReadBuffer");
        CHECK(!first.done());
    }
    queue.finish();
    CHECK(seen == Words(size, 12));
    manager->wait_all();
    const Stats stats = manager->stats();
    CHECK(stats.bytes_uploaded + stats.bytes_downloaded + stats.bytes_copied == 0);
}

TEST_CASE_METHOD(Program, "a wait for the program's queue does not make its later frames wait on the host",
                 "[device]") {
    const cl::Buffer frame = make_buffer();
    increment(adopt<Word>(*manager, frame(), size, queue())).wait();
    constexpr Word rounds = 4;
    constexpr Word tasks = 300;
    for (Word round = 0; round < rounds; ++round) {
        {
            const Stall stall(context, queue);
            Buffer<Word> x = adopt<Word>(*manager, frame(), size, queue());
            for (Word i = 0; i < tasks; ++i) increment(x);
            give_back(std::move(x), queue());
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
        manager->wait_all();
    }
    CHECK(read(frame) == counting(size, 1 + rounds * tasks));
}

TEST_CASE_METHOD(Program, "a Buffer is lent to the program's queues between its tasks", "[device]") {
    const cl::CommandQueue second(context, device);
    const Buffer<Word> x = manager->adopt(counting(size));
    increment(x).wait();
    Words seen(size);
    {
        const Stall stall(context, queue);
        {
            const OpenClView<Word> view = write_on(x.slice(16, 16), queue());
            check_opencl(queue.enqueueFillBuffer(cl::Buffer(view.memory(), true), Word{100}, view.byte_offset(),
                                                 view.size() * sizeof(Word)),
                         "clEnqueueFillBuffer");
        }
        increment(x);
        const OpenClView<const Word> view = read_on(x, second());
        check_opencl(
            second.enqueueReadBuffer(cl::Buffer(view.memory(), true), CL_FALSE, view.byte_offset(), bytes, seen.data()),
            "clEnqueueReadBuffer");
    }
    second.finish();
    Words expected = counting(size, 2);
    std::fill_n(&expected[16], 16, 101);
    CHECK(seen == expected);
    CHECK(contents(x) == expected);
}

TEST_CASE_METHOD(Program, "the program's queue and a kernel's images see each other's writes", "[device]") {
    constexpr int next = 10;
    manager->gpu_register_source(next, R"(kernel void next(read_only image2d_t from, write_only image2d_t to) {
        const int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(to, at, read_imageui(from, at) + 1);
    })",
                                 "next");
    const auto step = [&](const Buffer<Word>& from, const Buffer<Word>& to) {
        constexpr ImageFormat words{ImageChannels::r, ImageScalar::u32};
        manager->create_task(next, image(in(from), {64, 64}, words), image(overwrite(to), {64, 64}, words))
            .NDrange({64, 64})
            .spawn();
    };
    const Buffer<Word> x = manager->adopt(counting(size));
    const Buffer<Word> y = manager->allocate<Word>(size);
    step(x, y);
    Words seen(size);
    {
        const OpenClView<Word> view = write_on(y, queue());
        const cl::Buffer memory(view.memory(), true);
        check_opencl(queue.enqueueReadBuffer(memory, CL_TRUE, view.byte_offset(), bytes, seen.data()), "read");
        check_opencl(queue.enqueueFillBuffer(memory, Word{100}, view.byte_offset(), bytes), "fill");
    }
    CHECK(seen == counting(size, 1));

    const cl::Buffer frame = make_buffer();
    step(y, adopt<Word>(*manager, frame(), size, queue()));
    CHECK(read(frame) == Words(size, 101));
    manager->wait_all();
    const cl::Buffer other = make_buffer();
    step(adopt<Word>(*manager, other(), size, queue()), y);
    CHECK(contents(y) == counting(size, 1));
}

TEST_CASE_METHOD(Program, "an adopted cl_mem gets the result of a slice that its kernel cannot use in place",
                 "[device]") {
    const cl::Buffer frame = make_buffer();
    const Buffer<Word> x = adopt<Word>(*manager, frame(), size, queue());
    manager->create_task(Increment4, inout(x.slice(1, 8))).NDrange({2}).spawn().wait();
    Words expected = counting(size);
    std::iota(&expected[1], &expected[9], 2);
    CHECK(read(frame) == expected);
    CHECK(manager->stats().bytes_copied > 0);
}

TEST_CASE_METHOD(Program, "sub-buffers are adopted side by side, for kernels and native functions", "[device]") {
    cl::Buffer whole = make_buffer();
    const auto half = [&](std::size_t index) {
        const cl_buffer_region region{index * bytes / 2, bytes / 2};
        return whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    };
    manager->gpu_register_native(Clear, [](const OpenClQueue& on, OpenClRange<Word> x) {
        const Word zero = 0;
        check_opencl(clEnqueueFillBuffer(on.queue, x.memory, &zero, sizeof zero, x.offset * sizeof zero,
                                         x.size() * sizeof zero, 0, nullptr, nullptr),
                     "clEnqueueFillBuffer");
    });
    const Buffer<Word> low = adopt<Word>(*manager, half(0)(), size / 2, queue());
    const Buffer<Word> high = adopt<Word>(*manager, half(1)(), size / 2, queue());
    CHECK_HOLDS(message_of<UsageError>([&] { static_cast<void>(adopt<Word>(*manager, whole(), 1, queue())); }),
                "a Buffer already");
    increment(low);
    manager->create_task(Clear, overwrite(high)).spawn();
    manager->wait_all();
    Words expected = counting(size / 2, 1);
    expected.resize(size);
    CHECK(read(whole) == expected);
}

TEST_CASE_METHOD(Program, "buffers and queues that tasks could not use are refused by name", "[device]") {
    const auto refusal = [&](cl_mem memory, cl_command_queue on, std::size_t count = size) {
        return message_of<UsageError>([&] { static_cast<void>(adopt<Word>(*manager, memory, count, on)); });
    };
    const cl::Context other(device);
    const cl::Buffer frame = make_buffer();
    CHECK_HOLDS(refusal(cl::Buffer(other, CL_MEM_READ_WRITE, bytes)(), queue()),
                "cl_mem that is of another OpenCL context");
    CHECK_HOLDS(refusal(frame(), cl::CommandQueue(other, device)()), "queue is of another OpenCL context");
    CHECK_HOLDS(refusal(nullptr, queue()), "null or not valid");
    CHECK_HOLDS(refusal(frame(), nullptr), "is no OpenCL command queue");
    CHECK_HOLDS(refusal(frame(), queue(), size + 1), "16384 bytes long, too few for 16388");
    CHECK_HOLDS(refusal(make_buffer(CL_MEM_READ_ONLY)(), queue()), "adopt it with const elements");
    CHECK_HOLDS(refusal(make_buffer(CL_MEM_HOST_NO_ACCESS)(), queue()), "barred to the host");
    CHECK(adopt<const Word>(*manager, make_buffer(CL_MEM_READ_ONLY)(), size, queue()).read()[9] == 9);

    manager.emplace();
    CHECK_HOLDS(refusal(frame(), queue()), "Config::opencl_context");
}

} // namespace own_context_test

#include "Catch.h"
#include "Gate.h"
#include "ScriptedDevice.h"

#include <limits>
#include <vector>

namespace misuse_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Command { OnHost, OnDevice, Both, Unknown };

/// A manager with no device. Whatever a test does wrong, it must still run a task afterwards.
struct MisuseRig {
    MisuseRig() : manager(plain_config(), script.backend()) {
        script.devices = 0;
        const auto scale = [](std::uint8_t factor, std::span<float> numbers) {
            for (float& number : numbers) number *= factor;
        };
        manager.register_task(OnHost, scale);
        manager.register_task(Both, scale);
        for (const Command command : {OnDevice, Both}) manager.gpu_register_source(command, "kernel void k() {}", "k");
    }
    MisuseRig(const MisuseRig&) = delete;
    MisuseRig& operator=(const MisuseRig&) = delete;
    ~MisuseRig() { // NOLINT(bugprone-exception-escape): a failure here should end the test run
        manager.create_task(Both, 2, inout(x)).NDrange({4}).spawn();
        manager.wait_all();
        CHECK(x == std::vector<float>(4, 2));
    }

    template <class E>
    static std::string refusal(HTask task) {
        return message_of<E>([&] { task.spawn().wait(); });
    }

    std::vector<float> x = std::vector<float>(4, 1);
    Script script;
    TaskManager manager;
};

} // namespace

TEST_CASE_METHOD(MisuseRig, "an unknown command, one registered twice and a missing file are refused") {
    CHECK_HOLDS(refusal<UsageError>(manager.create_task(Unknown)), "task of command 3 (MisuseTest.cc:");
    CHECK_HOLDS(refusal<UsageError>(manager.create_task(-7)), "command -7 is not registered");
    CHECK_HOLDS(message_of<UsageError>([&] { manager.register_task(OnHost, [] {}); }), "already has a CPU function");
    CHECK_HOLDS(message_of<UsageError>([&] { manager.gpu_register_source(Both, "", "other"); }), "already has \"k\"");
    CHECK_HOLDS(message_of<BuildError>([&] { manager.gpu_register_task(Unknown, "absent.cl", "k"); }), "absent.cl");
}

TEST_CASE_METHOD(MisuseRig, "a wrong argument for a CPU function is refused at spawn") {
    std::vector<double> doubles(4);
    const auto wrong = [&](const auto&... arguments) {
        return refusal<ArgumentError>(manager.create_task(OnHost, arguments...));
    };
    CHECK_HOLDS(wrong(2), "it has 1 argument, but the CPU function takes 2");
    CHECK_HOLDS(wrong(2, inout(doubles)),
                "argument 2 is a range of 4 double, but the CPU function takes `std::span<float>`");
    CHECK_HOLDS(wrong(2, in(x)), "could write an input");
    CHECK_HOLDS(refusal<ArgumentError>(manager.create_task([](std::vector<double>&) {}, inout(doubles))),
                "a range arrives as `std::span<double>`");
    CHECK_HOLDS(refusal<ArgumentError>(manager.create_task([](const std::vector<double>&) {}, in(doubles))),
                "a range arrives as `std::span<const double>`");
    CHECK_HOLDS(wrong(2, 1.0F), "argument 2 is a value of type float");
    CHECK_HOLDS(wrong(in(x), inout(x)), "argument 1 is a range of 4 float");
    CHECK_HOLDS(wrong(256, inout(x)), "argument 1 is 256, which does not fit");
    CHECK_HOLDS(wrong(-1, inout(x)), "is -1");
    CHECK_HOLDS(wrong(2.5, inout(x)), "is 2.5");
    CHECK_HOLDS(wrong(std::numeric_limits<double>::quiet_NaN(), inout(x)), "is nan");
    CHECK_HOLDS(refusal<ArgumentError>(manager.create_task([](float) {}, 16'777'217)), "does not fit");
    CHECK_HOLDS(refusal<ArgumentError>(manager.create_task([](float) {}, 1e300)), "does not fit");
    CHECK_HOLDS(message_of<ArgumentError>([&] { wrong(2, inout(x.data(), SIZE_MAX)); }), "more than any memory holds");
    CHECK_HOLDS(message_of<ArgumentError>([&] { wrong(2, inout(static_cast<float*>(nullptr), 3)); }), "null pointer");
}

TEST_CASE_METHOD(MisuseRig, "mistakes in the indexed form are named") {
    const std::vector<float> constant(4);
    std::vector<float> other(4);
    const auto task = [&] {
        return manager.create_task([](SchedTask& self) { static_cast<void>(self.get_input<int>(0)); });
    };
    CHECK_HOLDS(refusal<ArgumentError>(task().set_inData(1, x)), "set_inData(0, ...) is missing");
    CHECK_HOLDS(refusal<ArgumentError>(task().set_param(2, 1).set_param(0, 1)), "set_param(1, ...) is missing");
    CHECK_HOLDS(refusal<ArgumentError>(task().set_inData(0, constant).flip()), "it is const");
    CHECK_HOLDS(refusal<ArgumentError>(task().set_inData(0, x).set_outData(0, other).flip()), "another range");
    CHECK_HOLDS(refusal<ArgumentError>(task().set_inData(0, x)),
                "range of 4 float, but the CPU function takes `std::span<const int>`");
    CHECK_HOLDS(refusal<ArgumentError>(task()), "asks for input 0, but it has 0");
    CHECK_HOLDS(message_of<ArgumentError>([&] { task().set_param(0, UINT64_MAX).spawn(); }), "does not fit a long");
    CHECK_HOLDS(message_of<ArgumentError>([&] { task().set_inData(-1, x).spawn(); }), "got index -1");
    CHECK_HOLDS(message_of<UsageError>([&] { manager.create_task(OnHost, 2).set_inData(0, x).spawn(); }),
                "created with no arguments");
}

TEST_CASE_METHOD(MisuseRig, "an impossible ND-range is refused") {
    const auto wrong = [&](const Extent& global, const Extent& group) {
        return message_of<ArgumentError>(
            [&] { manager.create_task(Both).set_name("grid").NDrange(global, group).spawn(); });
    };
    CHECK_HOLDS(wrong({10}, {4}), "task \"grid\"");
    CHECK_HOLDS(wrong({8, 10}, {4, 4}), "local size 4 does not divide its global size 10 in dimension 1");
    CHECK_HOLDS(wrong({8}, {0}), "does not divide");
    CHECK_HOLDS(wrong({8, -1}, {}), "negative");
    CHECK_HOLDS(wrong({8, 8}, {8}), "dimensions");
    CHECK_HOLDS(wrong({}, {}), "no dimensions");
    CHECK_HOLDS(wrong({1L << 40, 1L << 40}, {}), "work items or more");
    CHECK_HOLDS(refusal<ArgumentError>(manager.create_task(Both, 2, inout(x))), "needs an ND-range");
}

TEST_CASE_METHOD(MisuseRig, "a task is spawned once, before any wait for it, and can be mended after a refusal") {
    HTask task = manager.create_task([] {}).set_name("once");
    HTask follower = manager.create_task([] {}).wait_for(task);
    CHECK_HOLDS(message_of<UsageError>([&] { task.wait(); }), "has not been spawned");
    CHECK_HOLDS(refusal<UsageError>(follower), "it waits for task \"once\"");
    CHECK_THROWS_AS(task.wait_for(task), UsageError);
    CHECK_FALSE(task.done());
    task.spawn();
    follower.spawn().wait();
    CHECK_HOLDS(refusal<UsageError>(task), "already been spawned");
    CHECK_THROWS_AS(task.set_cpu(CPU_ANY), UsageError);
    CHECK_THROWS_AS(HTask().wait(), UsageError);
    TaskManager other(plain_config());
    CHECK_THROWS_AS(other.create_task([] {}).wait_for(task), UsageError);
    const HTask orphan = TaskGroup(manager).create_task([] {});
    CHECK_HOLDS(refusal<UsageError>(orphan), "its TaskGroup has ended");
}

TEST_CASE_METHOD(MisuseRig, "a task that no worker can run is NoWorker") {
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task(OnDevice)), "needs an OpenCL device");
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task(Both).set_cpu(GPU_ANY)), "needs an OpenCL device");
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task(OnDevice).set_cpu(gpu(1))), "gpu(1)");
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task(OnDevice).set_cpu(CPU_ANY)), "no CPU function");
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task([] {}).set_cpu(GPU_ANY)), "no kernel");
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task([] {}).set_cpu(cpu(2))), "has 2 CPU workers");
    CHECK_HOLDS(refusal<NoWorker>(manager.create_task([] {}).set_cpu(cpu(-1))), "cpu(-1)");
    CHECK(manager.devices().empty());
}

TEST_CASE_METHOD(MisuseRig, "a wait that might never end is refused") {
    Gate gate;
    TaskGroup outer(manager);
    const HTask stranger = outer.create_task([&] { gate.pass(); }).set_cpu(IO_ANY).spawn();
    const auto inside = [&](auto body) { return refusal<UsageError>(manager.create_task(body)); };
    CHECK_HOLDS(inside([&] { stranger.wait(); }), "only for its descendants");
    CHECK_HOLDS(inside([&] { manager.wait_all(); }), "this task itself");
    CHECK_HOLDS(inside([&] { outer.wait(); }), "that it made itself");
    CHECK_HOLDS(inside([&] { manager.create_task([] {}).wait_for(stranger).spawn(); }), "only for its siblings");
    CHECK_HOLDS(inside([&] { manager.create_task([] {}).set_cpu(cpu(0)).spawn(); }), "cannot be set to cpu(i)");
    CHECK_HOLDS(refusal<UsageError>(manager.create_task([] {}).set_post([&] { stranger.wait(); })),
                "a post may not wait");
    gate.open();
}

} // namespace misuse_test

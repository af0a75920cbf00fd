#include "Catch.h"
#include "RandomProgram.h"
#include "ScriptedDevice.h"

#include <cstdlib>
#include <string>

using namespace ceria;
using namespace ceria::test;

namespace {

/// `RANDOM_PROGRAMS` in the environment asks for a longer search.
unsigned programs(unsigned usual) {
    const char* wanted = std::getenv("RANDOM_PROGRAMS");
    return wanted == nullptr ? usual : static_cast<unsigned>(std::stoul(wanted));
}

void check_programs(TaskManager& manager, Randomness randomness, unsigned count) {
    register_random_commands(manager);
    for (unsigned i = 0; i < count; ++i, ++randomness.seed) {
        randomness.has_failures = i % 3 == 2;
        CAPTURE(randomness.seed);
        const std::string difference = compare_with_serial_run(manager, randomness);
        CAPTURE(difference);
        REQUIRE(difference.empty());
    }
    const Stats stats = manager.stats();
    CHECK(stats.workers.back().tasks > 0);
    CHECK(stats.workers.front().tasks + stats.workers[1].tasks > 0);
}

} // namespace

TEST_CASE("random overlapping tasks on the CPU and OpenCL equal a serial run", "[random][device]") {
    Config config;
    config.pipeline = GENERATE(true, false);
    config.fuse = GENERATE(true, false);
    config.zero_copy = GENERATE(true, false);
    config.cpu_workers = 2;
    CAPTURE(config.pipeline, config.fuse, config.zero_copy);
    TaskManager manager(config);
    check_programs(manager, {.seed = 1}, programs(30));
    const Stats stats = manager.stats();
    std::uint64_t device_tasks = 0;
    for (const WorkerStats& worker : stats.workers)
        device_tasks += worker.where.kind == Where::Kind::gpu ? worker.tasks : 0;
    CHECK((stats.launches < device_tasks) == config.fuse);
    if (!config.zero_copy) CHECK(stats.bytes_uploaded > 0);
}

TEST_CASE("random tasks on long ranges equal a serial run on OpenCL", "[random][device]") {
    Config config;
    config.zero_copy = false;
    config.cpu_workers = 2;
    config.device_memory = GENERATE(0, 3U << 20U);
    TaskManager manager(config);
    check_programs(manager, {.seed = 100, .tasks = 100, .longest_range = 120000}, 3);
}

TEST_CASE("random tasks equal a serial run on devices that reorder their queues", "[random]") {
    Script script;
    script.kernels = random_program_kernels();
    script.devices = GENERATE(1, 2);
    script.limits.works_in_place = GENERATE(false, true);
    Config config = plain_config();
    config.pipeline = GENERATE(true, false);
    config.fuse = GENERATE(true, false);
    CAPTURE(script.devices, script.limits.works_in_place, config.pipeline, config.fuse);
    TaskManager manager(config, script.backend());
    check_programs(manager, {.seed = 1000}, programs(45));
}

TEST_CASE("random tasks on long ranges equal a serial run on devices that reorder their queues", "[random]") {
    Script script;
    script.kernels = random_program_kernels();
    script.devices = GENERATE(1, 2);
    TaskManager manager(plain_config(), script.backend());
    check_programs(manager, {.seed = 2000, .tasks = 120, .longest_range = 90000}, programs(4));
    CHECK(!script.log({"copy"}).empty());
}

TEST_CASE("random tasks equal a serial run when the data is many times the device's budget", "[random]") {
    Script script;
    script.kernels = random_program_kernels();
    script.devices = GENERATE(1, 2);
    Config config = plain_config();
    config.device_memory = 1024;
    TaskManager manager(config, script.backend());
    check_programs(manager, {.seed = 3000}, programs(45));
    CHECK(manager.stats().evictions > 0);
}

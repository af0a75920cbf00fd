// What particular drivers get wrong. `tools/implementations` runs these on the drivers concerned.

#include "Catch.h"
#include "memory/Budget.h"
#include "memory/HostMemory.h"
#include "opencl/PackedTypes.h"
#include "program/TempFolder.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <span>
#include <vector>

namespace quirks_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

namespace {

enum Command { Set, CopyGlobal, CopyConstant };

// A macro makes the headers of the last two, so they run as written, with a buffer for each range.
constexpr const char* source = R"(
kernel void set(int value, global int* x) {
    for (volatile int delay = get_global_id(0) == 0 ? 100000 : 0; delay > 0; --delay) {}
    x[get_global_id(0)] = value;
}
#define COPY(name, space) kernel void name(space int* x, global int* y) { y[get_global_id(0)] = x[get_global_id(0)]; }
COPY(copy_global, global const)
COPY(copy_constant, constant)
)";

void register_kernels(TaskManager& manager) {
    manager.gpu_register_source(Set, source, "set");
    manager.gpu_register_source(CopyGlobal, source, "copy_global");
    manager.gpu_register_source(CopyConstant, source, "copy_constant");
    manager.warm_up();
}

} // namespace

TEST_CASE("a kernel that runs as written reads what the one before it wrote, at any size and alignment", "[device]") {
    TaskManager manager;
    register_kernels(manager);
    int value = 0;
    for (const std::size_t size : {64, 8 << 10, 1 << 20}) {
        for (const std::size_t offset : {0, 1, 4, 28}) {
            for (const Command copy : {CopyGlobal, size <= 8 << 10 ? CopyConstant : CopyGlobal}) {
                CAPTURE(size, offset, copy);
                std::vector<int> memory(offset + size);
                const std::span x = std::span(memory).subspan(offset);
                std::vector<int> y(size);
                manager.create_task(Set, ++value, inout(x)).NDrange({size}, {64}).spawn();
                manager.create_task(copy, in(x), inout(y)).NDrange({size}, {64}).spawn();
                manager.wait_all();
                CHECK(std::ranges::count(y, value) == std::ssize(y));
            }
        }
    }
}

TEST_CASE("kernels that run as written may end while their arena is being copied to", "[device]") {
    TaskManager manager({.zero_copy = false});
    register_kernels(manager);
    constexpr std::size_t size = 100;
    std::vector<std::vector<int>> inputs(300);
    std::vector outputs(inputs.size(), std::vector<int>(size));
    for (int round = 1; round <= 10; ++round) {
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            inputs[i].assign(size, round * static_cast<int>(i));
            manager.create_task(CopyGlobal, in(inputs[i]), overwrite(outputs[i])).NDrange({size}).spawn();
        }
        manager.wait_all();
        REQUIRE(outputs == inputs);
    }
}

TEST_CASE("a type counts as packed through its attribute, a macro, a member or a pragma") {
    const Tokens tokens(R"(
        #define TIGHT __attribute__((__packed__))
        typedef struct { char a; int b; } Plain;
        typedef struct __attribute__((packed)) { char a; Plain b; } Whole;
        struct Member { char a; int b TIGHT; };
        void helper(Whole whole) {}
        typedef struct { Plain plain[2]; } AfterFunction;
        typedef struct Outer { int a; struct Member inner; } Nested;
        typedef Whole Alias;
        #pragma pack(1)
        struct Late { char a; int b; };)");
    const std::set<std::string_view> packed = packed_types(tokens);
    for (const char* name : {"Whole", "Member", "Outer", "Nested", "Alias", "Late"}) CHECK(packed.count(name) == 1);
    for (const char* name : {"Plain", "AfterFunction", "int"}) CHECK(packed.count(name) == 0);
}

TEST_CASE("a device in the host's memory gets half of that by default, and more on request") {
    CHECK(Budget::bytes_for(1600, 0, 0) == 1400);
    CHECK(Budget::bytes_for(1600, 1700, 0) == 850);
    CHECK(Budget::bytes_for(800, 1700, 0) == 700);
    CHECK(Budget::bytes_for(1600, 1700, 1500) == 1500);
}

TEST_CASE("the host's memory is limited by the tightest control group") {
    const TempFolder root;
    const std::uint64_t installed = usable_host_memory(root.path());
    CHECK(installed > 100 * MiB);
    root.write("proc/self/cgroup", "0::/jobs/one\n");
    root.write("sys/fs/cgroup/jobs/one/memory.max", "max\n");
    CHECK(usable_host_memory(root.path()) == installed);
    root.write("sys/fs/cgroup/jobs/memory.max", "5000000\n");
    CHECK(usable_host_memory(root.path()) == 5'000'000);

    root.write("proc/self/cgroup", "3:cpu:/jobs\n2:memory:/old\n");
    root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9223372036854771712\n");
    CHECK(usable_host_memory(root.path()) == installed);
    root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n");
    CHECK(usable_host_memory(root.path()) == 7'000'000);
}

} // namespace quirks_test

#include "Catch.h"
#include "program/TempFolder.h"

#include <ceria/ceria.h>
#include <ceria/opencl.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

namespace kernel_task_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Command { Saxpy, Twice, TwiceInPlace, Ids, Sum, Shift, Bytes, Evens, Tiled, Hidden, Lookup, Wide, Extra };

constexpr const char* kernels = R"(
typedef float real;
typedef struct { int count; float4 step; } Motion;
kernel void saxpy(real a, global real* x, global real* y) { y[get_global_id(0)] += a * x[get_global_id(0)]; }
kernel void twice(constant long* params, global const int* in, global int* out) {
    if (get_global_id(0) < params[0]) out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
kernel void twice_in_place(global const long* params, global int* x) {
    for (long i = 0; i < params[0]; ++i) x[i] *= 2;
}
kernel void ids(global uint* out) {
    size_t i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
    out[i] = i + 1000 * get_work_dim();
}
kernel void sum(global const int* x, local int* scratch, global int* total) {
    scratch[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) != 0) return;
    int all = 0;
    for (size_t i = 0; i < get_local_size(0); ++i) all += scratch[i];
    total[get_group_id(0)] = all;
}
kernel void shift(Motion motion, float4 bias, global float4* points) {
    motion.count += get_global_id(0);
    points[get_global_id(0)] += motion.count * motion.step + bias;
}
kernel void bytes(uchar add, global const char* in, global uchar* out) { out[get_global_id(0)] = in[get_global_id(0)] + add; }
kernel void evens(uint n, global int* x) { if (get_global_id(0) < n) x[2 * get_global_id(0)] = -1; }
__attribute__((reqd_work_group_size(4, 1, 1))) kernel void tiled(global uint* out) { out[get_global_id(0)] = get_local_size(0); }
#define KERNEL(name, ...) kernel void name(__VA_ARGS__)
KERNEL(hidden, int add, constant int* in, global int* out) { out[get_global_id(0)] = in[get_global_id(0)] + add; }
kernel void lookup(constant int* table, global int* x) { x[get_global_id(0)] = table[x[get_global_id(0)]]; }
kernel void wide(global float8* a, global const float* b) { a[get_global_id(0)] += b[8 * get_global_id(0)]; }
)";

struct alignas(16) Motion {
    std::int32_t count;
    alignas(16) std::array<float, 4> step;
};

Config with_zero_copy(bool zero_copy) {
    Config config;
    config.zero_copy = zero_copy;
    return config;
}

/// A manager on the machine's own devices, with the kernels above.
struct KernelRig {
    explicit KernelRig(bool zero_copy) : manager(with_zero_copy(zero_copy)) {
        int command = 0;
        for (const char* name : {"saxpy", "twice", "twice_in_place", "ids", "sum", "shift", "bytes", "evens", "tiled",
                                 "hidden", "lookup", "wide"}) {
            manager.gpu_register_source(command++, kernels, name);
        }
    }

    TaskManager manager;
};

std::string refusal(HTask task) {
    return message_of<ArgumentError>([&] { task.spawn().wait(); });
}

std::vector<int> counting(std::size_t size, int first = 0) {
    std::vector<int> numbers(size);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

} // namespace

TEST_CASE("kernels follow each other through their ranges, from one build", "[device]") {
    KernelRig rig(GENERATE(true, false));
    const std::size_t n = 1 << 20;
    std::vector<float> x(n, 1);
    std::vector<float> y(n, 2);
    rig.manager.create_task(Saxpy, 3, in(x), inout(y)).NDrange({n}).spawn();
    rig.manager.create_task(Saxpy, 0.5, in(y), inout(x)).NDrange({n}).spawn();
    rig.manager.create_task(Saxpy, 1.0F, in(y), inout(y)).NDrange({n}).spawn();
    rig.manager.wait_all();
    CHECK(std::ranges::count(x, 3.5F) == n);
    CHECK(std::ranges::count(y, 10.0F) == n);
    const Stats stats = rig.manager.stats();
    CHECK(stats.programs_built + stats.cache_hits == 1);
}

TEST_CASE("a device that shares the host's memory copies nothing", "[device]") {
    const bool zero_copy = GENERATE(true, false);
    TaskManager manager(with_zero_copy(zero_copy));
    manager.gpu_register_source(Ids, kernels, "ids");
    std::vector<std::uint32_t> out(64);
    manager.create_task(Ids, overwrite(out)).NDrange({64}).spawn().wait();
    const bool in_place = zero_copy && manager.devices().at(0).kind == DeviceInfo::Kind::cpu;
    CHECK(out.back() == 1063);
    CHECK(manager.stats().bytes_uploaded == 0);
    CHECK(manager.stats().bytes_downloaded == (in_place ? 0 : 256));
}

TEST_CASE("the indexed form passes params, inputs and outputs in that order", "[device]") {
    KernelRig rig(GENERATE(true, false));
    std::vector<std::vector<int>> inputs(20, counting(64));
    std::vector<std::vector<int>> outputs(20, std::vector(64, -1));
    for (int i = 0; i < 20; ++i) {
        rig.manager.create_task(Twice)
            .set_outData(0, outputs[i])
            .set_inData(0, inputs[i])
            .set_param(0, i)
            .NDrange({64}, {16})
            .spawn();
        rig.manager.create_task(TwiceInPlace).set_param(0, 64).set_inData(0, inputs[i]).flip().spawn();
    }
    rig.manager.wait_all();
    for (int i = 0; i < 20; ++i) {
        std::vector expected(64, -1);
        std::copy_n(inputs[i].begin(), i, expected.begin());
        CHECK(inputs[i][63] == 126);
        CHECK(outputs[i] == expected);
    }
}

TEST_CASE("ND-ranges have one to three dimensions, and a required local size is used", "[device]") {
    KernelRig rig(GENERATE(true, false));
    for (const Extent& range : {Extent{60}, Extent{12, 5U}, Extent{3, 4L, 5}}) {
        std::vector<std::vector<std::uint32_t>> outs(6, std::vector<std::uint32_t>(60));
        for (auto& out : outs) rig.manager.create_task(Ids, overwrite(out)).NDrange(range).spawn();
        rig.manager.wait_all();
        std::vector<std::uint32_t> expected(60);
        std::iota(expected.begin(), expected.end(), 1000 * range.dimensions);
        CHECK(outs == std::vector(6, expected));
    }
    std::vector<std::uint32_t> out(8);
    rig.manager.create_task(Tiled, overwrite(out)).NDrange({8}).spawn().wait();
    CHECK(out == std::vector<std::uint32_t>(8, 4));
    CHECK_HOLDS(refusal(rig.manager.create_task(Tiled, inout(out)).NDrange({8}, {2})),
                "requires work-groups of {4, 1, 1}");
    CHECK_HOLDS(refusal(rig.manager.create_task(Tiled, inout(out)).NDrange({6})), "global size is {6}");
    CHECK_HOLDS(refusal(rig.manager.create_task(Ids, inout(out)).NDrange({1 << 20}, {1 << 20})), "the device allows");
}

TEST_CASE("local memory serves each work-group, up to groups of 1,024", "[device]") {
    KernelRig rig(GENERATE(true, false));
    const std::vector<int> x = counting(2048);
    std::vector<int> totals(20);
    for (int round = 0; round < 2; ++round) {
        for (std::size_t i = 0; i < totals.size(); i += 2) {
            rig.manager.create_task(Sum, in(x), local<int>(1024), overwrite(&totals[i], 2))
                .NDrange({2048}, {1024})
                .spawn();
        }
        rig.manager.wait_all();
        CHECK(std::ranges::count(totals, 523'776) == 10);
        CHECK(std::ranges::count(totals, 1'572'352) == 10);
        std::ranges::fill(totals, 0);
    }
    CHECK_HOLDS(refusal(rig.manager.create_task(Sum, in(x), local<int>(1 << 28), inout(totals)).NDrange({64}, {64})),
                "1073741824 bytes of local memory");
}

TEST_CASE("structs and vectors pass by value, also from memory that an earlier kernel writes", "[device]") {
    KernelRig rig(GENERATE(true, false));
    std::array<float, 4> bias{1, 1, 1, 1};
    const std::array<float, 4> ones = bias;
    std::vector<float> points(8);
    const Motion motion{2, {1, 2, 3, 4}};
    rig.manager.create_task(Saxpy, 9, in(ones), inout(bias)).NDrange({4}).spawn();
    rig.manager.create_task(Shift, motion, in(bias), inout(points)).NDrange({2}).spawn();
    rig.manager.create_task(Shift, in(motion), in(ones), inout(points)).NDrange({2}).spawn();
    rig.manager.wait_all();
    CHECK(points == std::vector<float>{15, 19, 23, 27, 17, 23, 29, 35});
}

TEST_CASE("a range at any address feeds a vector pointer", "[device]") {
    KernelRig rig(GENERATE(true, false));
    for (std::size_t offset = 0; offset < 8; ++offset) {
        std::vector<float> memory(24, 1);
        const std::span<float> range = std::span(memory).subspan(offset, 16);
        rig.manager.create_task(Wide, inout(range), in(range)).NDrange({2}).spawn();
        rig.manager.create_task(Wide, inout(range), in(range)).NDrange({2}).spawn().wait();
        CHECK(std::ranges::count(range, 4.0F) == 16);
        CHECK(std::ranges::count(memory, 1.0F) == 8);
    }
}

TEST_CASE("a kernel that cannot be rewritten, constant tables and the byte types all work", "[device]") {
    KernelRig rig(GENERATE(true, false));
    const std::vector<int> table = counting(100, 1);
    std::vector<int> x(99);
    for (std::size_t i = 0; i < x.size(); i += 3) {
        rig.manager.create_task(Hidden, 0, in(&table[i], 3), overwrite(&x[i], 3)).NDrange({3}).spawn();
    }
    rig.manager.create_task(Lookup, in(table), inout(x)).NDrange({99}).spawn().wait();
    CHECK(x == counting(99, 2));

    const std::array<std::byte, 3> bytes{std::byte{'a'}, std::byte{'b'}, std::byte{'c'}};
    std::string text = "...";
    rig.manager.create_task(Bytes, true, in(bytes), overwrite(text)).NDrange({3}).spawn().wait();
    CHECK(text == "bcd");
}

TEST_CASE("no byte is lost: untouched ones, empty ranges and empty ND-ranges", "[device]") {
    KernelRig rig(GENERATE(true, false));
    std::vector<int> x = counting(4);
    std::vector<int> none;
    rig.manager.create_task(Evens, 2, inout(x)).NDrange({2}).spawn();
    rig.manager.create_task(Evens, 2, overwrite(x)).NDrange({0}).spawn().wait();
    CHECK(x == std::vector{-1, 1, -1, 3});
    CHECK_NOTHROW(rig.manager.create_task(Evens, 0, inout(none)).NDrange({2}).spawn().wait());
}

TEST_CASE("a host edit, or a new array at an old address, is never stale", "[device]") {
    KernelRig rig(GENERATE(true, false));
    for (int round = 0; round < 50; ++round) {
        const auto x = std::make_unique<std::array<float, 4>>();
        std::array<float, 4> y{};
        x->fill(static_cast<float>(round));
        rig.manager.create_task(Saxpy, 2, in(*x), inout(y)).NDrange({4}).spawn().wait();
        REQUIRE(y[3] == static_cast<float>(2 * round));
    }
}

TEST_CASE("a kernel's result reaches the host when the task due to write it next fails or is skipped", "[device]") {
    KernelRig rig(GENERATE(true, false));
    const std::vector<float> x(4, 1);
    std::vector<float> y(4, 0);
    const HTask cause = rig.manager.create_task([] { throw std::domain_error("planned"); }).spawn();
    rig.manager.create_task(Saxpy, 5, in(x), inout(y)).NDrange({4}).spawn();
    rig.manager.create_task(Saxpy, 1, in(x), overwrite(y)).NDrange({4}).wait_for(cause).spawn();
    CHECK_THROWS_AS(rig.manager.wait_all(), std::domain_error);
    CHECK(y == std::vector<float>(4, 5));
}

TEST_CASE("vectors, arrays and complex numbers of the right size must have the right scalars", "[device]") {
    enum : int { Kernel, Native, Function };
    TaskManager manager;
    manager.gpu_register_source(Kernel, "kernel void add(float2 a, global float2* x) { *x += a; }", "add");
    manager.gpu_register_native(Native, [](const OpenClQueue&, cl_float2, OpenClRange<cl_float2>) {});
    manager.register_task(Function, [](cl_float2, std::span<cl_float2>) {});
    const int command = GENERATE(as<int>(), Kernel, Native, Function);
    const auto task = [&](const auto& value, auto& element) {
        return manager.create_task(command, value, inout(&element, 1)).no_NDrange();
    };

    cl_float2 floats{{1, 2}};
    alignas(8) std::complex<float> complex(10, 20);
    task(floats, complex).spawn();
    task(std::complex<float>(3, 4), floats).spawn();
    manager.wait_all();
    if (command == Kernel) CHECK(complex == std::complex<float>(11, 22));
    if (command == Kernel) CHECK(floats.s[1] == 6);

    cl_int2 ints{};
    cl_short4 shorts{};
    alignas(8) std::array<cl_ushort2, 2> nested{};
    CHECK_HOLDS(refusal(task(ints, floats)), "argument 1 is a value of type cl_int2");
    CHECK_HOLDS(refusal(task(floats, ints)), "argument 2 is a range of 1 cl_int2");
    CHECK_HOLDS(refusal(task(floats, shorts)), "argument 2");
    CHECK_HOLDS(refusal(task(floats, nested)), "argument 2");

    using TwoFloats [[gnu::vector_size(8)]] = float;
    using TwoInts [[gnu::vector_size(8)]] = int;
    TwoFloats built_in{1, 2};
    TwoInts wrong{};
    task(built_in, built_in).spawn().wait();
    if (command == Kernel) CHECK(built_in[1] == 4);
    CHECK_HOLDS(refusal(task(wrong, floats)), "argument 1");
    CHECK_HOLDS(refusal(task(floats, wrong)), "argument 2");

    manager.gpu_register_source(Extra, "kernel void wide(global float4* x) {}", "wide");
    std::complex<double> doubles;
    CHECK_HOLDS(refusal(manager.create_task(Extra, inout(doubles)).no_NDrange()), "std::complex<double>");
}

TEST_CASE("flat scalars do not stand for vectors of three, which are padded", "[device]") {
    enum : int { Move, Renamed, Scratch, Flat, Function };
    const char* const source = R"(
        typedef float3 point;
        kernel void move(float3 by, global float3* p) { p[get_global_id(0)] += by; }
        kernel void renamed(float3 by, global point* p) {}
        kernel void scratch(local float3* p) {}
        kernel void flat(global float* p) {})";
    TaskManager manager;
    int command = Move;
    for (const char* name : {"move", "renamed", "scratch", "flat"})
        manager.gpu_register_source(command++, source, name);
    manager.register_task(Function, [](std::span<cl_float3>) {});

    const std::array<float, 4> by{1, 2, 3};
    std::vector<cl_float3> points(2);
    manager.create_task(Move, in(by), inout(points)).NDrange({2}).spawn().wait();
    CHECK(points[1].s[2] == 3);

    alignas(16) std::array<float, 24> packed{};
    CHECK_HOLDS(refusal(manager.create_task(Move, in(by), inout(packed)).NDrange({6})), "has the size of four");
    CHECK_HOLDS(refusal(manager.create_task(Renamed, in(by), inout(packed)).NDrange({6})), "has the size of four");
    CHECK_HOLDS(refusal(manager.create_task(Scratch, local<float>(24)).NDrange({6})), "has the size of four");
    CHECK_HOLDS(refusal(manager.create_task(Function, inout(packed))), "a range of 24 float");
    CHECK_HOLDS(refusal(manager.create_task(Flat, inout(points)).NDrange({2})), "global float* p");
}

TEST_CASE("a kernel that would follow a pointer in a struct is refused, and those beside it run", "[device]") {
    enum : int { Follows, Nested, Counts, Sets };
    const char* const source = R"(
        typedef struct { global int* data; int size; } Row;
        struct Table { Row rows[1]; };
        int first(global const Row* row) { return row->data ? *row->data : 0; }
        kernel void follows(global int* x, global Row* row) { *x = first(row); }
        kernel void nested(global int* x, global struct Table* t) { if (t->rows[0].size == 0) *t->rows[0].data = 1; }
        kernel void counts(global int* x, global Row* row) { *x = row->size; }
        kernel void sets(global int* x, global Row* row) { row->data = x; *x += first(row); })";
    TaskManager manager;
    int command = Follows;
    for (const char* name : {"follows", "nested", "counts", "sets"})
        manager.gpu_register_source(command++, source, name);

    struct Row {
        int* data;
        int size;
    };
    int x = 0;
    Row row{nullptr, 4};
    const auto task = [&](int which) { return manager.create_task(which, inout(x), inout(row)).no_NDrange(); };
    task(Counts).spawn();
    task(Sets).spawn().wait();
    CHECK(x == 8);
    row.data = nullptr;
    CHECK_HOLDS(refusal(task(Follows)), "parameter 2, `global Row* row`, holds pointers");
    CHECK_HOLDS(refusal(task(Nested)), "`global struct Table* t`, holds pointers");
}

TEST_CASE("arguments are checked against the kernel's signature", "[device]") {
    KernelRig rig(GENERATE(true, false));
    std::vector<float> x(6);
    std::vector<double> doubles(4);
    std::vector<unsigned> unsigneds(4);
    const std::array<float, 4> bias{};
    const auto wrong = [&](Command command, const auto&... arguments) {
        return refusal(rig.manager.create_task(command, arguments...).NDrange({1}));
    };
    CHECK_HOLDS(wrong(Saxpy, 1, in(x)), "task \"saxpy\" (KernelTaskTest.cc:");
    CHECK_HOLDS(wrong(Saxpy, 1, in(x)), "it has 2 arguments, but <source> declares 3");
    CHECK_HOLDS(wrong(Saxpy, 1, in(doubles), inout(x)),
                "argument 2 is a range of 4 double, but <source> declares `global real* x`");
    CHECK_HOLDS(wrong(Saxpy, 1, 1.0F, inout(x)), "argument 2 is a value");
    CHECK_HOLDS(wrong(Saxpy, 1, local<float>(4), inout(x)), "argument 2 is local memory");
    CHECK_HOLDS(wrong(Saxpy, in(x), in(x), inout(x)), "argument 1 is a range");
    CHECK_HOLDS(wrong(Saxpy, inout(x[0]), in(bias), inout(x[1])), "argument 1 is a range");
    CHECK_HOLDS(wrong(Evens, 1, inout(unsigneds)), "global int* x");
    CHECK_HOLDS(wrong(Evens, -1, inout(counting(0).data(), 0)), "argument 1 is -1, which does not fit");
    CHECK_HOLDS(wrong(Shift, bias[0], in(bias), inout(x)), "Motion motion");
    CHECK_HOLDS(wrong(Shift, Motion{}, in(bias), inout(x)), "argument 3 is a range of 6 float");
    struct Short {
        int count;
    };
    CHECK_HOLDS(wrong(Shift, Short{}, in(bias), inout(x)), "(size 32)");
    CHECK_NOTHROW(rig.manager.create_task(Saxpy, 1, in(bias), inout(x)).NDrange({4}).spawn().wait());
}

TEST_CASE("a build error reaches the waiter with its log, and the manager stays usable", "[device]") {
    KernelRig rig(GENERATE(true, false));
    const TempFolder folder;
    rig.manager.gpu_register_task(Extra, folder.write("bad.cl", "kernel void k() {\n    oops;\n}\n"), "k");
    rig.manager.gpu_register_source(Extra + 1, kernels, "saxpi");
    const auto error_of = [&](int command) {
        return message_of<BuildError>([&] { rig.manager.create_task(command).spawn().wait(); });
    };
    for (int attempt = 0; attempt < 2; ++attempt) {
        CHECK_HOLDS(error_of(Extra), "task \"k\"");
        CHECK_HOLDS(error_of(Extra), "bad.cl:2:");
    }
    CHECK_HOLDS(error_of(Extra + 1), "has no kernel \"saxpi\"; it has ");
    CHECK_THROWS_AS(rig.manager.warm_up(), BuildError);
    std::array<std::uint32_t, 1> out{};
    rig.manager.create_task(Ids, overwrite(out)).no_NDrange().spawn().wait();
    CHECK(out[0] == 1000);
}

TEST_CASE("a file is built once for each set of options, and a second manager compiles nothing", "[device]") {
    const TempFolder folder;
    folder.write("lib/base.h", "#define BASE 100\n");
    folder.write("put.cl", "#include \"lib/base.h\"\nkernel void put(global int* x) { *x = BASE + N; }\n");
    Config config;
    config.kernel_path = {folder.path()};
    config.cache_dir = folder.path() / "cache";
    for (const bool is_first : {true, false}) {
        TaskManager manager(config);
        std::array<int, 3> x{};
        for (int i = 0; i < 3; ++i) {
            manager.gpu_register_task(i, "put.cl", "put", i == 0 ? "-DN=1" : "-DN=2");
            manager.create_task(i, overwrite(x.at(i))).no_NDrange().set_cpu(gpu(0)).spawn();
        }
        manager.wait_all();
        CHECK(x == std::array{101, 102, 102});
        CHECK(manager.stats().programs_built == (is_first ? 2 : 0));
        CHECK(manager.stats().cache_hits == (is_first ? 0 : 2));
    }
}

TEST_CASE("arrays from pinned_memory give the same results", "[device]") {
    KernelRig rig(GENERATE(true, false));
    const std::size_t n = 3 << 20;
    const std::pmr::vector<float> x(n, 3, rig.manager.pinned_memory());
    std::pmr::vector<float> y(n, 1, rig.manager.pinned_memory());
    for (std::size_t first = 0; first < n; first += n / 12) {
        rig.manager.create_task(Saxpy, 2, in(&x[first], n / 12), inout(&y[first], n / 12)).NDrange({n / 12}).spawn();
    }
    rig.manager.create_task(Saxpy, 1, in(x), inout(y)).NDrange({n}).spawn();
    rig.manager.wait_all();
    CHECK(std::ranges::count(y, 10.0F) == n);
}

} // namespace kernel_task_test

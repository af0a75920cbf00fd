// Has the machine's CPU device describe itself as another driver's would, for hardware that the tests cannot count on.
// The library's queries reach the two functions below, which pass the rest on to the OpenCL loader.

#include <ceria/ceria.h>
#include <ceria/opencl.h>

#include <dlfcn.h>

#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <vector>

using namespace ceria;

namespace {

/// The bytes of the answers that replace the driver's, by query.
std::map<cl_uint, std::string> answers;

template <class T>
std::string bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Object>
cl_int answer(const char* function, Object object, cl_uint query, std::size_t room, void* value, std::size_t* size) {
    const auto found = answers.find(query);
    if (found == answers.end()) {
        using Query = cl_int (*)(Object, cl_uint, std::size_t, void*, std::size_t*);
        return reinterpret_cast<Query>(dlsym(RTLD_NEXT, function))(object, query, room, value, size);
    }
    if (size != nullptr) *size = found->second.size();
    if (value != nullptr && room < found->second.size()) return CL_INVALID_VALUE;
    if (value != nullptr) found->second.copy(static_cast<char*>(value), room);
    return CL_SUCCESS;
}

/// Empty if the task succeeds.
std::string outcome_of(HTask task) {
    try {
        task.spawn().wait();
        return {};
    } catch (const Error& error) {
        return error.what();
    }
}

bool has_failed = false;

void expect(bool holds, const char* claim, const std::string& seen) {
    if (!holds) std::fprintf(stderr, "not so: %s (%s)\n", claim, seen.c_str());
    has_failed = has_failed || !holds;
}

void run_as_amd(const std::string& device) {
    constexpr cl_device_info max_work_group_size_amd = 0x4031;
    answers = {{CL_DEVICE_EXTENSIONS, bytes_of("cl_khr_fp64 cl_amd_device_attribute_query")},
               {CL_DEVICE_MAX_WORK_GROUP_SIZE, bytes_of(std::size_t{256})},
               {max_work_group_size_amd, bytes_of(std::size_t{1024})}};
    TaskManager manager({.devices = device, .cache_dir = {}});
    manager.gpu_register_source(
        0, "kernel void size(global int* x) { if (get_global_id(0) == 0) *x = get_local_size(0); }", "size");
    int size = 0;
    std::string outcome = outcome_of(manager.create_task(0, inout(size)).NDrange({1024}, {1024}));
    expect(size == 1024, "AMD runs a group of 1,024", outcome);
    outcome = outcome_of(manager.create_task(0, inout(size)).NDrange({64, 32}, {64, 32}));
    expect(outcome.find("the device allows 1024") != std::string::npos, "AMD refuses a larger one", outcome);
}

void run_as_integrated_gpu(const std::string& device, std::uint64_t ram) {
    answers = {{CL_DEVICE_TYPE, bytes_of(cl_device_type{CL_DEVICE_TYPE_GPU})},
               {CL_DEVICE_HOST_UNIFIED_MEMORY, bytes_of(cl_bool{CL_TRUE})},
               {CL_DEVICE_GLOBAL_MEM_SIZE, bytes_of(cl_ulong{ram / 100 * 94})},
               {CL_DEVICE_MAX_MEM_ALLOC_SIZE, bytes_of(cl_ulong{ram / 100 * 94})}};
    TaskManager manager({.devices = device, .device_memory = 0, .cache_dir = {}});
    manager.gpu_register_source(0, "kernel void look(global const char* x) {}", "look");
    // Its pages are never touched.
    const Buffer<char> large = manager.allocate<char>(ram / 10 * 6);
    const std::string outcome = outcome_of(manager.create_task(0, in(large)).no_NDrange());
    expect(outcome.find(std::to_string(ram / 2)) != std::string::npos, "an integrated GPU gets half of RAM", outcome);
}

void run_as_rusticl(const std::string& device) {
    answers = {{CL_PLATFORM_NAME, bytes_of("rusticl")}, {CL_DRIVER_VERSION, bytes_of("22.3.6")}};
    TaskManager manager({.devices = device, .cache_dir = {}});
    constexpr const char* source = R"(
        typedef struct __attribute__((packed)) { char tag; int weight; } Tight;
        typedef struct { char tag; int weight; } Loose;
        kernel void tight(Tight value, global int* x) { *x = value.weight; }
        kernel void others(Loose value, global const Tight* pointer, global int* x) {
            *x = value.weight + pointer->weight;
        })";
    manager.gpu_register_source(0, source, "tight");
    manager.gpu_register_source(1, source, "others");
    struct [[gnu::packed]] Tight {
        char tag;
        int weight;
    };
    struct Loose {
        char tag;
        int weight;
    };
    const Tight tight{1, 20};
    int x = 0;
    std::string outcome = outcome_of(manager.create_task(0, tight, inout(x)).no_NDrange());
    expect(outcome.find("misreads a packed struct") != std::string::npos, "Rusticl gets no packed value", outcome);
    int sum = 0;
    outcome = outcome_of(manager.create_task(1, Loose{1, 3}, in(tight), inout(sum)).no_NDrange());
    expect(sum == 23, "Rusticl gets other structs, and pointers", outcome);

    std::vector<int> sums(200);
    const std::uint64_t before = manager.stats().launches;
    for (int& each : sums) manager.create_task(1, Loose{1, 3}, in(tight), inout(each)).NDrange({1}).spawn();
    manager.wait_all();
    const std::uint64_t launches = manager.stats().launches - before;
    expect(launches == sums.size(), "Mesa 22 fuses no kernel that takes a struct", std::to_string(launches));
}

} // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, std::size_t room, void* value, std::size_t* size) {
    return answer("clGetDeviceInfo", device, query, room, value, size);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cl_int clGetPlatformInfo(cl_platform_id id, cl_platform_info query, std::size_t room, void* value, std::size_t* size) {
    return answer("clGetPlatformInfo", id, query, room, value, size);
}

int main() try {
    const DeviceInfo cpu = TaskManager({.devices = "cpu", .cache_dir = {}}).devices().at(0);
    // A comma would start another choice.
    const std::string device = cpu.name.substr(0, cpu.name.find(','));
    run_as_amd(device);
    run_as_integrated_gpu(device, cpu.host_memory);
    run_as_rusticl(device);
    return has_failed ? 1 : 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

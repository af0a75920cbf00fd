#include "cuda/Libraries.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#define CERIA_TEXT_OF(name) #name
#define CERIA_LOAD(name) library.load(calls->name, CERIA_TEXT_OF(name));

namespace ceria::detail {

namespace {

namespace fs = std::filesystem;

constexpr int major_version = CUDA_VERSION / 1000;

class Library {
public:
    /// Looks where the loader does, and then in the toolkit that Ceria was built with.
    explicit Library(const std::string& file) : file_(file) {
        for (const char* folder : {"", CERIA_CUDA_ROOT "/lib64/", CERIA_CUDA_ROOT "/lib/"}) {
            if (handle_ == nullptr) handle_ = dlopen((folder + file).c_str(), RTLD_LAZY);
        }
        if (handle_ == nullptr) throw DeviceError(file + " is not found");
    }

    /// nvJitLink's symbols end in a version. Every 12.x still has those of 12.0, and so on, so this tries that one.
    template <class Function>
    void load(Function*& function, const char* name) const {
        void* symbol = dlsym(handle_, name);
        if (symbol == nullptr) symbol = dlsym(handle_, fmt::format("__{}_{}_0", name, major_version).c_str());
        if (symbol == nullptr) throw DeviceError(fmt::format("{} lacks {}", file_, name));
        function = reinterpret_cast<Function*>(symbol);
    }

private:
    std::string file_;
    void* handle_ = nullptr;
};

std::string name_of(const CudaDriver& driver, CUresult result) {
    const char* name = nullptr;
    return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : fmt::format("status {}", int{result});
}

std::unique_ptr<CudaDriver> load_driver() {
    auto calls = std::make_unique<CudaDriver>();
    try {
        const Library library("libcuda.so.1");
        CERIA_DRIVER_CALLS(CERIA_LOAD)
        int version = 0;
        calls->cuDriverGetVersion(&version);
        if (version / 1000 < major_version) throw DeviceError(fmt::format("the driver is for CUDA {}", version / 1000));
        calls->has_loops = std::min(version, CUDA_VERSION) >= CERIA_FIRST_CUDA_WITH_LOOPS;
        if (calls->has_loops) {
            CERIA_LOOP_CALLS(CERIA_LOAD)
        }
        if (const CUresult result = calls->cuInit(0); result != CUDA_SUCCESS)
            calls->problem = "NVIDIA's driver gives no card: cuInit failed with " + name_of(*calls, result);
    } catch (const DeviceError& error) {
        calls->problem = fmt::format("{}: install NVIDIA's driver for CUDA {}", error.what(), major_version);
    }
    return calls;
}

/// The folder of the library that has this function.
fs::path folder_of(const void* function) {
    Dl_info library{};
    dladdr(function, &library);
    std::error_code ignored;
    return fs::canonical(library.dli_fname, ignored).parent_path();
}

/// NVRTC asks the loader for this library by name, and some releases do not have it look in their own folder. Once it
/// is loaded it is found. If it is not there, NVRTC may still find it, and else says so in the log of a build.
void load_builtins(const fs::path& nvrtc_folder, const std::string& version) {
    dlopen((nvrtc_folder / ("libnvrtc-builtins.so." + version)).c_str(), RTLD_LAZY);
}

/// The toolkit that has this file: NVRTC's own, or else the one that Ceria was built with.
fs::path root_with(const fs::path& file, const fs::path& nvrtc_folder) {
    std::error_code ignored;
    return fs::exists(nvrtc_folder.parent_path() / file, ignored) ? nvrtc_folder.parent_path() : CERIA_CUDA_ROOT;
}

std::unique_ptr<CudaToolkit> load_toolkit() {
    auto calls = std::make_unique<CudaToolkit>();
    try {
        Library library(fmt::format("libnvrtc.so.{}", major_version));
        CERIA_NVRTC_CALLS(CERIA_LOAD)
        library = Library(fmt::format("libnvJitLink.so.{}", major_version));
        CERIA_LINKER_CALLS(CERIA_LOAD)
    } catch (const DeviceError& error) {
        calls->problem = fmt::format("{}: install the CUDA {} toolkit, or add its folder to LD_LIBRARY_PATH",
                                     error.what(), major_version);
        return calls;
    }
    int major = 0;
    int minor = 0;
    int count = 0;
    calls->nvrtcVersion(&major, &minor);
    calls->version = fmt::format("{}.{}", major, minor);
    calls->nvrtcGetNumSupportedArchs(&count);
    calls->architectures.resize(count);
    calls->nvrtcGetSupportedArchs(calls->architectures.data());
    const fs::path folder = folder_of(reinterpret_cast<const void*>(calls->nvrtcVersion));
    load_builtins(folder, calls->version);
    const fs::path headers = root_with("include/cuda_fp16.h", folder) / "include";
    calls->include_folders = {headers, headers / "cccl"};
    calls->nvcc = root_with("bin/nvcc", folder) / "bin/nvcc";
    return calls;
}

/// Keeps the first result of `load` that has no problem. Until then every call tries again, since the cause may pass,
/// as a lack of memory or of file descriptors does. No result is destroyed, since a static manager may outlive it.
template <class Calls>
const Calls& load_until_success(std::unique_ptr<Calls> (*load)()) {
    static constinit std::atomic<const Calls*> loaded = nullptr;
    if (const Calls* const calls = loaded.load(std::memory_order_acquire)) return *calls;

    struct Attempts {
        std::mutex mutex;
        std::map<std::string, std::unique_ptr<Calls>> by_problem;
    };
    static auto* const attempts = new Attempts;
    const std::lock_guard lock(attempts->mutex);
    if (const Calls* const calls = loaded) return *calls;
    std::unique_ptr<Calls> attempt = load();
    std::unique_ptr<Calls>& kept = attempts->by_problem[attempt->problem];
    if (!kept) kept = std::move(attempt);
    if (kept->problem.empty()) loaded = kept.get();
    return *kept;
}

} // namespace

const CudaDriver& cu() {
    return load_until_success(load_driver);
}

const CudaToolkit& toolkit() {
    return load_until_success(load_toolkit);
}

void throw_result(CUresult result, const char* call) {
    const std::string message = fmt::format("{} failed with {}", call, name_of(cu(), result));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message);
    throw DeviceError(message);
}

} // namespace ceria::detail

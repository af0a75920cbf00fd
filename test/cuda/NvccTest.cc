// These need the toolkit with nvcc, and no card.

#include "Variable.h"
#include "cuda/Builds.h"
#include "cuda/WholeFiles.h"
#include "program/TempFolder.h"

#include <ceria/Error.h>

#include <csignal>
#include <filesystem>
#include <set>
#include <string>

namespace nvcc_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

namespace {

constexpr const char* launching =
    "__global__ void k(float* x) { *x = 1; }\nvoid launch(float* x) { k<<<1, 32>>>(x); }\n";

std::string error_of(std::string_view text, std::string_view options = {}) {
    return message_of<BuildError>([&] { kernels_of(text, options); });
}

} // namespace

TEST_CASE("a file with host code builds, and its kernels and instances are checked and fuse", "[.nvrtc]") {
    const TempFolder scratch;
    std::filesystem::create_directory(scratch.path() / "a b");
    const TempFolder folder;
    const Variable temporary("TMPDIR", (scratch.path() / "a b").c_str());
    KernelSource source = read_kernel_file(folder.write("main.CU", program_with_host_code), "-O3 -arch=sm_80", {});

    const auto kernels = kernels_of(source);
    std::set<std::string> names;
    for (const auto& [name, kernel] : kernels) {
        if (kernel.has_flat_form() && kernel.part.target == "sm_90" && kernel.why_not_run.empty()) names.insert(name);
    }
    CHECK(names == std::set<std::string>{"add<float, 1>", "add<unsigned int, 2>", "step", "twice", "negate"});
    CHECK(kernels.at("step").parameters.at(0).type.size == 16);
    CHECK(kernels.at("step").parameters.at(1).is_const);
    CHECK(kernels.at("add<unsigned int, 2>").parameters.at(0).type.scalar == Scalar::u32);
    // It shares its name with a host function.
    CHECK(kernels.at("negate").parameters.at(1).type.scalar == Scalar::i32);

    source.instance = "add<double,3>";
    CHECK(kernels_of(source).at("add<double,3>").parameters.at(0).type.scalar == Scalar::f64);
    CHECK(std::filesystem::is_empty(scratch.path() / "a b"));
}

TEST_CASE("a device-only file has nvcc's names with no nvcc, unless it defines them itself", "[.nvrtc]") {
    const Variable no_nvcc("CUDACXX", "/dev/null/nvcc");
    const auto kernels = kernels_of(R"(
        static_assert(sizeof(std::pow(1.0f, 2)) == 8 && sizeof(std::pow(1.0f, 2.0f)) == 4 && INT_MAX == 0x7fffffff);
        using namespace std;
        __global__ void k(uint* x, ushort y, int64_t z, float* f) { *f = y ? M_PI : std::sqrt(pow(*f, *f)) + INFINITY; })");
    CHECK(kernels.at("k").parameters.at(1).type.scalar == Scalar::u16);
    const auto own = kernels_of("typedef unsigned char uint; const float M_PI = 3; __global__ void k(uint* x) {}");
    CHECK(own.at("k").parameters.at(0).type.scalar == Scalar::u8);

    const std::string error = error_of("__global__ void k(uint* x) { *x = M_PI + oops; }");
    CHECK_HOLDS(error, "\"oops\" is undefined");
    CHECK_HOLDS(error, "1 error detected");
}

TEST_CASE("without nvcc, a file with host code gets one line that says so", "[.nvrtc]") {
    const Variable no_nvcc("CUDACXX", "/dev/null/nvcc");
    const std::string error =
        error_of(GENERATE(as<std::string>(), launching, "#include <vector>\n__global__ void k() {}",
                          "__global__ void k() {}\nint main() { cudaDeviceReset(); }"));
    CHECK_HOLDS(error, "<source> seems to have host code, so it needs nvcc");
    CHECK_HOLDS(error, "/dev/null/nvcc");
    CHECK(error.find('\n') == std::string::npos);
}

TEST_CASE("a file builds in an old dialect, and beside a program that has a standard header's name", "[.nvrtc]") {
    const TempFolder folder;
    const auto program = folder.write("complex", std::string_view("\177ELF\0\0\0", 7));
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    const auto file = folder.write("complex.cu", std::string("#include <complex>\n") + launching);
    CHECK(kernels_of(read_kernel_file(file, "-std=c++03", {})).at("k").parameters.at(0).type.scalar == Scalar::f32);
}

TEST_CASE("nvcc's own headers see NDEBUG and no other macro, and -rdc changes no name", "[.nvrtc]") {
    const auto kernels = kernels_of(std::string(launching) + R"(
        static __constant__ T gain;
        static __global__ void checked(T* x) { assert(*x > 0); }
        __global__ void unset(T* x) { *x = gain; })",
                                    "-DT=float -DNDEBUG -rdc=true -O2");
    CHECK(kernels.at("checked").part.exists());
    CHECK(ceria::test::symbols_needed_by(kernels.at("unset")) == "__constant__ gain");
}

TEST_CASE("a mistake in a file with host code is reported as nvcc sees it", "[.nvrtc]") {
    const std::string error = error_of(std::string("#include <ctime>\n") + launching + "int f() { return oops; }");
    CHECK_HOLDS(error, "<source>(4): error: identifier \"oops\" is undefined");
    CHECK_HOLDS(error, "1 error detected");
}

TEST_CASE("a kept build of nvcc's ends with a change to a header that only nvcc read", "[.nvrtc]") {
    const TempFolder folder;
    folder.write("first/lib/other.h", "");
    folder.write("second/lib/real.h", "using real = float;");
    const std::string path = (folder.path() / "first").string() + ':' + (folder.path() / "second").string();
    const Variable folders("CPATH", path.c_str());
    const KernelSource source =
        read_kernel_text("#include <ctime>\n#include <lib/real.h>\n__global__ void k() {}", "", {});
    const std::string kept = encode(compile_cuda(source, 90));
    REQUIRE(decode_program(kept));
    {
        const Variable flags("NVCC_APPEND_FLAGS", "--use_fast_math");
        CHECK_FALSE(decode_program(kept));
    }
    REQUIRE(decode_program(kept));
    SECTION("it is edited, and keeps its size and its time") {
        const auto time = std::filesystem::last_write_time(folder.path() / "second/lib/real.h");
        std::filesystem::last_write_time(folder.write("second/lib/real.h", "using real = short;"), time);
    }
    SECTION("a new one hides it") {
        folder.write("first/lib/real.h", "using real = short;");
    }
    CHECK_FALSE(decode_program(kept));
}

TEST_CASE("no option, folder or macro reaches the shell that nvcc uses", "[.nvrtc]") {
    CHECK_HOLDS(error_of(launching, "-Xcompiler=$(true)"), "the \"$\" in the option -Xcompiler=$(true)");

    // A header that a macro names is left to the compiler, with the folders.
    const TempFolder folder;
    folder.write("$(true) `true` 'a',b:c/real.h", "using real = short;");
    const auto file = folder.write("$(true) `true` 'a',b:c/k.cu", std::string(launching) + R"cu(
        #define HEADER "real.h"
        #include HEADER
        static_assert(sizeof(TEXT) == sizeof("$(true)"));
        __global__ void named(real* x) {})cu");
    const auto kernels = kernels_of(read_kernel_file(file, R"o(-DTEXT=\"$(true)\")o", {}));
    CHECK(kernels.at("named").parameters.at(0).type.scalar == Scalar::i16);
}

TEST_CASE("nvcc runs from a program that ignores SIGCHLD", "[.nvrtc]") {
    const auto usual = std::signal(SIGCHLD, SIG_IGN);
    CHECK_NOTHROW(kernels_of(launching).at("k"));
    CHECK_THROWS_AS(kernels_of(std::string(launching) + "oops"), BuildError);
    std::signal(SIGCHLD, usual);
}

} // namespace nvcc_test

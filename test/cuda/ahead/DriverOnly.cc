// A program with the PTX of ahead.cu embedded, in which NVRTC and nvJitLink cannot be loaded.

#include "Catch.h"
#include "cuda/CudaBackend.h"
#include "cuda/WholeFiles.h"
#include "program/OwnSources.h"
#include "program/TempFolder.h"
#include "ptx/Module.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string_view>
#include <vector>

// The linker's `--wrap` sends the library's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __real_dlopen(const char* file, int mode);
extern "C" void* __wrap_dlopen(const char* file, int mode) {
    const bool is_of_toolkit = file != nullptr && ceria::detail::contains(file, "libnv");
    return is_of_toolkit ? nullptr : __real_dlopen(file, mode);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

StoredProgram build(const char* options, int architecture, const char* instance = "") {
    KernelSource source = read_kernel_file("ahead.cu", options, {});
    source.instance = instance;
    return compile_cuda(source, architecture);
}

std::string ptx_in(const StoredProgram& program) {
    REQUIRE(program.original.back() == '\0');
    return {program.original.begin(), program.original.end()};
}

} // namespace

TEST_CASE("an embedded build gives the best PTX for the card, with its signatures") {
    CHECK(target_of(ptx_in(build("-DSCALE=2", 89))) == "sm_80");
    const StoredProgram program = build(" -D SCALE=2", 120, "add< int >");
    CHECK(target_of(ptx_in(program)) == "sm_90");
    CHECK(program.inputs.files.empty());
    const auto add = std::ranges::find(program.kernels, "add< int >", &Signature::name);
    REQUIRE(add != program.kernels.end());
    CHECK(add->parameters.at(1).type.scalar == Scalar::i32);
    CHECK(add->part.exists());
    CHECK_HOLDS(ptx_in(program), "ceria__flat_" + add->symbol);
}

TEST_CASE("a build that was not embedded is refused, and no other stands in for it") {
    CHECK_HOLDS(message_of<BuildError>([] { build("-DSCALE=3", 90); }), "no PTX was embedded with these options");
    CHECK_HOLDS(message_of<BuildError>([] { build("-DSCALE=2", 75); }), "for sm_75 or older");
    CHECK_HOLDS(message_of<BuildError>([] { build("-DSCALE=2", 90, "add<char>"); }), "embedded for add<char>");
}

TEST_CASE("Ceria's own kernels and a .ptx file need no compiler either") {
    for (const KernelSource& source : own_sources(Api::cuda)) CHECK(compile_cuda(source, 90).kernels.size() == 1);
    const KernelSource file = read_kernel_file(TempFolder().write("ramp.ptx", written_ptx), "", {});
    CHECK_HOLDS(ptx_in(compile_cuda(file, 90)), "ceria__flat_ramp");
}

TEST_CASE("the driver alone assembles a merged entry", "[.cuda]") {
    const auto cards = find_cuda_devices({.cache_dir = {}});
    Device& card = *cards.at(0);
    card.open(Api::cuda);
    const Program program = card.build(read_kernel_file("ahead.cu", "-DSCALE=2", {}));
    std::vector<const MergePart*> parts;
    for (const auto& kernel : program.kernels) parts.push_back(&kernel->signature.part);
    REQUIRE(parts.size() == 2);
    CHECK(card.merge(Api::cuda, parts) != nullptr);
}

TEST_CASE("with the driver alone, tasks run, reduce, copy and take tiles", "[.cuda]") {
    enum Command { Add, Count, Ramp, Broken };
    const TempFolder folder;
    TaskManager manager({.devices = "gpu"});
    manager.gpu_register_task(Add, "ahead.cu", "add<int>", "-DSCALE=2");
    manager.gpu_register_task(Count, "ahead.cu", "count", "-DSCALE=2");
    manager.gpu_register_task(Ramp, folder.write("ramp.ptx", written_ptx), "ramp");
    manager.warm_up();

    constexpr std::size_t side = 64;
    std::vector<int> x(side * side);
    std::vector<int> copy(x.size());
    int total = 0;
    for (int round = 0; round < 10; ++round) {
        for (std::size_t row = 0; row < side; ++row) {
            manager.create_task(Add, 1, inout(&x[row * side], side)).NDrange({side}).spawn();
            manager.create_task(Ramp, inout(&x[row * side], side), 1, 0).NDrange({side}, {side}).spawn();
        }
    }
    manager.create_task(Add, 50, inout(tile(x, side, 0, 0, side, 1))).NDrange({side}).spawn();
    manager.create_copy(x, copy).spawn();
    manager.create_task(Count, in(copy), reduce(total, std::plus{}, 0)).NDrange({x.size()}).spawn();
    manager.wait_all();

    std::vector<int> expected(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) expected[i] = 20 + 10 * int(i % side) + (i % side == 0 ? 100 : 0);
    CHECK(copy == expected);
    CHECK(total == std::reduce(expected.begin(), expected.end()));

    const std::string broken = std::string(written_ptx) + ".entry broken() { .reg .u32 r; mud.lo.u32 r, r, r; }";
    manager.gpu_register_task(Broken, folder.write("broken.ptx", broken), "broken");
    CHECK_HOLDS(message_of<BuildError>([&] { manager.create_task(Broken).no_NDrange().spawn().wait(); }), "mud");
}

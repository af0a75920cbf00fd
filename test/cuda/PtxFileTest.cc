// These need the toolkit and no card.

#include "cuda/Builds.h"
#include "cuda/KernelSymbol.h"
#include "cuda/Nvrtc.h"
#include "cuda/WholeFiles.h"
#include "program/TempFolder.h"
#include "ptx/MergedEntry.h"
#include "ptx/Module.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/replace.hpp>

#include <array>
#include <string>
#include <vector>

namespace ptx_file_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

namespace {

KernelSource ptx_file(std::string_view ptx, std::string_view options = {}) {
    return read_kernel_file(TempFolder().write("k.Ptx", ptx), options, {});
}

std::string ptx_of(const char* text) {
    const KernelSource source = read_kernel_text(text, {}, {});
    return nvrtc_ptx(source, 80, source.text);
}

std::vector<std::string> declarations_of(const Signature& kernel) {
    std::vector<std::string> declarations;
    for (const KernelParameter& parameter : kernel.parameters) declarations.push_back(parameter.declaration);
    return declarations;
}

using Names = std::vector<std::string>;

} // namespace

TEST_CASE("a kernel's symbol gives its name and its parameters' types") {
    const KernelSymbol instance("_ZN1n1kI4PairIifELi3EEENSt9enable_ifIXgtT0_Li1EEvE4typeEPT_PA4_f");
    CHECK(instance.name == "n::k<Pair<int, float>, 3>");
    CHECK(instance.parameter_types == Names{"Pair<int, float>*", "float (*) [4]"});
    CHECK(KernelSymbol("_ZN12_GLOBAL__N_11kEv").name == "k");
    CHECK(KernelSymbol("_ZN12_GLOBAL__N_11kEv").parameter_types.empty());
    CHECK(KernelSymbol("f").name == "f");
}

TEST_CASE("the kernels of a .ptx file get their types from their symbols", "[.nvrtc]") {
    const auto kernels = kernels_of(ptx_file(ptx_of(R"(
        struct Motion { int count; float4 step; };
        enum class Side : short { left };
        __constant__ float gain;
        namespace space { __global__ void k(unsigned n, const double* x, Motion m, Side, Motion* y) { y->count = *x; } }
        __global__ void rows(float** x) {}
        __global__ void unset(float* x) { *x = gain; })")));
    const Signature& kernel = kernels.at("space::k");
    CHECK(kernel.part.exists());
    CHECK(declarations_of(kernel) == Names{"unsigned int", "double const*", "Motion", "Side", "Motion*"});
    const std::vector<KernelParameter>& all = kernel.parameters;
    CHECK(all[0].type.scalar == Scalar::u32);
    CHECK((all[1].is_buffer() && all[1].is_const && all[1].type.scalar == Scalar::f64));
    CHECK((all[2].type.size == 32 && all[2].type.alignment == 16 && !all[2].type.is_number));
    CHECK(all[3].type.scalar == Scalar::i16);
    CHECK((all[4].is_buffer() && all[4].type.size == 0));
    CHECK_HOLDS(kernels.at("rows").why_not_run, "holds pointers");
    CHECK(ceria::test::symbols_needed_by(kernels.at("unset")) == "__constant__ gain");
}

TEST_CASE("an extern \"C\" kernel of a .ptx file has a pointer where it makes an address", "[.nvrtc]") {
    const auto kernels = kernels_of(ptx_file(ptx_of(R"(
        __device__ __noinline__ void put(float* to, float value) { *to = value; }
        extern "C" __global__ void k(char* x, size_t offset, int i, float a, float2 b, float* y, double c) {
            x[offset + i] = c;
            put(y, a + b.y);
        })")));
    CHECK(declarations_of(kernels.at("k")) ==
          Names{"void*", "long", "int", "float", "a struct of 8 bytes", "void*", "double"});
}

TEST_CASE("PTX that a person wrote and saved builds, and fuses with its own names", "[.nvrtc]") {
    const std::string saved = "\xEF\xBB\xBF" + boost::replace_all_copy(std::string(written_ptx), "\n", "\r\n");
    const Signature kernel = kernels_of(ptx_file(saved)).at("ramp");
    CHECK(declarations_of(kernel) == Names{"void*", "int", "long"});
    CHECK(kernel.parameters[0].data_alignment == 4);
    CHECK(kernel.has_flat_form());
    CHECK_HOLDS(kernel.part.code, "ld.shared.u32 factor");
    const std::string merged = merged_ptx(std::array{&kernel.part}, Api::cuda);
    CHECK(target_of(merged) == "sm_90");
    CHECK_NOTHROW(assemble({}, merged));
}

TEST_CASE("a .ptx file that cannot be built is refused with the cause", "[.nvrtc]") {
    const auto error_of = [](const std::string& ptx, const char* options = "") {
        return message_of<BuildError>([&] { kernels_of(ptx_file(ptx, options)); });
    };
    const std::string good = written_ptx;
    CHECK_HOLDS(error_of(""), "k.Ptx does not build: the PTX names no target");
    CHECK_HOLDS(error_of("__global__ void k() {}"), "names no target");
    CHECK_HOLDS(error_of(good.substr(0, good.rfind('}'))), "leaves a brace open");
    CHECK_HOLDS(error_of(boost::replace_first_copy(good, "mad.lo", "mud.lo")), "line 18");
    CHECK_HOLDS(error_of(good, "-DN=4"), "compiled already");
}

} // namespace ptx_file_test

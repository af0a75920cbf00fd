#include "program/Rewriter.h"

#include "Catch.h"
#include "program/BuiltInTypes.h"
#include "program/CastAlignment.h"
#include "program/LineMap.h"
#include "program/ProgramVariables.h"
#include "program/TypeProbe.h"

#include <algorithm>
#include <locale>

namespace ceria::detail::rewriter_test {
namespace {

KernelParameter parameter(AddressSpace space, const std::string& type, const std::string& name) {
    KernelParameter made;
    made.name = name;
    made.type_name = type;
    made.space = space;
    made.type = built_in_type(type).value_or(Type{});
    return made;
}

/// That of `kernel void k(global float* x)`.
Signature simple_kernel() {
    Signature kernel;
    kernel.name = "k";
    kernel.parameters = {parameter(AddressSpace::global, "float", "x")};
    return kernel;
}

bool can_rewrite(std::string_view text, const Signature& kernel = simple_kernel()) {
    const Tokens tokens(text);
    return Rewriter(text, tokens, false).obstacle(kernel).empty();
}

std::string rewrite(std::string_view text, const Signature& kernel = simple_kernel()) {
    const Tokens tokens(text);
    return Rewriter(text, tokens, false).rewrite({&kernel, 1}, Launches::lone_and_layered);
}

TEST_CASE("a kernel whose header is in plain sight can be rewritten") {
    const char* text = GENERATE("kernel void k(global float* x) { float k = 0; /* k(x); */ }",
                                "KERNEL void\nk (ARG(float, x)) __attribute__((vec_type_hint(float))) {}",
                                "kernel void k(global float* x\n#ifdef N\n, int n\n#endif\n) {}",
                                "#if A\nkernel void k(global float* x) {}\n#else\nkernel void k(int x) {}\n#endif",
                                "#define ID get_global_id(0)\nkernel void k(global float* x) {}",
                                "kernel void k(global float* x) {\n#ifdef PTX\nasm(\"\");\n#endif\n}");
    CAPTURE(text);
    CHECK(can_rewrite(text));
}

TEST_CASE("a kernel is left alone where the rewrite might be wrong") {
    const std::string plain = "kernel void k(global float* x) {}\n";
    const std::string text =
        GENERATE_COPY(std::string("KERNEL(k) {}"), "#define MAKE kernel void k(global float* x) {}",
                      "kernel void k(global float* x);", plain + "kernel void j(global float* x) { k(x); }",
                      plain + "#define k j", "kernel void k(global float* x\n#define N 1\n) {}",
                      "#if A\nkernel void k(global float* x\n#else\nkernel void j(int x\n#endif\n) {}",
                      "kernel void k(global float* x) { asm(\"\"); }",
                      "kernel void k(global float* x) { *x = __nvvm_read_ptx_sreg_ctaid_z(); }",
                      "#define get_group_id(d) 0\n" + plain, "#undef get_global_id\n" + plain,
                      "#if defined(get_work_dim)\n#endif\n" + plain, "int ceria__task();\n" + plain);
    CAPTURE(text);
    CHECK_FALSE(can_rewrite(text));
}

TEST_CASE("a kernel with a parameter that cannot be declared again is left alone") {
    Signature kernel = simple_kernel();
    kernel.parameters[0] = GENERATE(parameter(AddressSpace::unsupported, "image2d_t", "x"),
                                    parameter(AddressSpace::global, "float[4]", "x"),
                                    parameter(AddressSpace::value, "struct (unnamed at k.cl:1:1)", "x"));
    CHECK_FALSE(can_rewrite("kernel void k(ARGUMENTS) {}", kernel));
}

TEST_CASE("a kernel ignores its groups only if nothing that it reaches could show them") {
    const auto ignores_groups = [](const std::string& before, const std::string& body) {
        const std::string text = before + "\nkernel void k(global float* x) { " + body + " }";
        const Tokens tokens(text);
        return Rewriter(text, tokens, false).ignores_groups(simple_kernel());
    };
    const std::string sync = "void sync(void) { barrier(CLK_LOCAL_MEM_FENCE); }\n";
    CHECK(ignores_groups(sync, "x[get_global_id(0)] = get_global_size(0);"));
    CHECK(ignores_groups("__attribute__((reqd_work_group_size(4, 1, 1))) kernel void j(local int* s) {}", ""));
    CHECK(ignores_groups("#define JOIN(a, b) a##b", "float local_sum, group;"));

    for (const char* body :
         {"get_local_id(0);", "get_num_groups(0);", "__local int s;", "sub_group_any(1);", "sync();"})
        CHECK_FALSE(ignores_groups(sync, body));
    CHECK_FALSE(ignores_groups(sync + "#define GO sync\nvoid outer(void) { GO(); }", "outer();"));
    CHECK_FALSE(ignores_groups("#define ID(kind) get_##kind##_id(0)", "ID(group);"));
    CHECK_FALSE(ignores_groups("#define ID(kind) get_%:%:kind", "ID(x);"));
    CHECK_FALSE(ignores_groups("int f(void) __attribute((noinline)) { return get_local_size(0); }", "f();"));
    CHECK_FALSE(ignores_groups("int (f(void)) { return get_local_size(0); }", "f();"));
    CHECK_FALSE(ignores_groups("typedef local int Shared;", "Shared s;"));
    CHECK_FALSE(ignores_groups("#define HEAD(name) int name(void)\nHEAD(f) { return get_group_id(0); }", "f();"));
    CHECK_FALSE(ignores_groups("#define f g\nint f(void) { return get_group_id(0); }", "g();"));
    CHECK_FALSE(ignores_groups("#define END }\nvoid j(void) { END", "get_group_id(0);"));
    CHECK_FALSE(ignores_groups("void j(void) {\n#if A\n}\n#else\n}\n#endif", ""));
}

TEST_CASE("the flat form is not tried where a function that a macro makes asks for its place") {
    const auto may_be_flat = [](std::string_view text) {
        const Tokens tokens(text);
        return Rewriter(text, tokens, false).may_be_flat();
    };
    const std::string id = "int id(void) { return get_global_id(0); }\n";
    CHECK(may_be_flat(id + "#define WIDE(T) T##4\ntypedef WIDE(float) V;"));
    CHECK_FALSE(may_be_flat(id + "#define MAKE(name) int name(void) { return id(); }\nMAKE(f)"));
}

TEST_CASE("variables that outlive a launch are told from other declarations") {
    const auto declares = [](std::string_view text) { return declares_program_variable(Tokens(text)); };
    CHECK(declares("void f(constant int* c) {} global int count = INIT(0);"));
    CHECK(declares("struct { int a; } table[4];"));
    CHECK(declares("kernel void k() { static global int calls; }"));
    CHECK_FALSE(declares("typedef int T; struct S; struct S { int a; }; constant int c[] = {1}; "
                         "static int f(global int* p); kernel void k() { int i = 0; };"));
}

TEST_CASE("the rewrite keeps every line where it was") {
    const std::string text = "#line 1 \"k.cl\"\nkernel void k( // one\nglobal \\\nfloat* x)\n{\nmarker;\n}";
    const std::string rewritten = rewrite(text);
    const auto line = 1 + std::ranges::count(rewritten.substr(0, rewritten.find("marker")), '\n');
    CHECK(LineMap(rewritten).translate("<kernel>:" + std::to_string(line)) == "k.cl:5");
}

TEST_CASE("generated text is the same under a locale that groups digits") {
    struct Grouping : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\1"; }
    };
    Signature kernel = simple_kernel();
    kernel.parameters.resize(12, kernel.parameters[0]);
    const auto generate = [&] {
        const std::vector<std::string> types{"real"};
        return rewrite("kernel void k(ARGUMENTS) {}", kernel) + line_directive(1234, "k.cl") +
               TypeProbe(types).text(Tokens(""));
    };

    const std::string plain = generate();
    const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Grouping));
    const std::string grouped = generate();
    std::locale::global(before);
    CHECK(grouped == plain);
}

TEST_CASE("a row holds values and offsets at their natural alignment") {
    Signature kernel;
    kernel.parameters = {parameter(AddressSpace::value, "uchar", "a"), parameter(AddressSpace::local, "int", "b"),
                         parameter(AddressSpace::constant, "float16", "c"),
                         parameter(AddressSpace::value, "double3", "d"), parameter(AddressSpace::value, "short", "e")};
    lay_out_row(kernel);
    CHECK(kernel.parameters[2].row_offset == 8);
    CHECK(kernel.parameters[3].row_offset == 32);
    CHECK(kernel.parameters[4].row_offset == 64);
    CHECK(kernel.row_alignment == 32);
    CHECK(kernel.row_size == 96);
}

TEST_CASE("a source that can view a buffer as another type needs its widest type's alignment") {
    const auto alignment = [](std::string_view text) { return cast_alignment(Tokens(text)); };
    CHECK(alignment("kernel void k(global float8* x, global int* y) { *x = (float8)(2 * y[0]); }") == 1);
    CHECK(alignment("float16 f(global const float* x) { return vload16(0, x); } // (global float4*)x") == 1);
    CHECK(alignment("kernel void k(global char* x) { *(global int*)x = 1; }") == 4);
    CHECK(alignment("kernel void k(global float* x) { ((float3 global* const)x)[0] = 1; }") == 16);
    CHECK(alignment("kernel void k(global float* x) { global float8* v = x; }") == 32);
    CHECK(alignment("kernel void k(global float* x) { float8 global* v = x; }") == 32);
    CHECK(alignment("typedef float8* P;") == 32);
    CHECK(alignment("typedef global float8 G; kernel void k(global float* x) { G* v = x; }") == 32);
    CHECK(alignment("#define G global\ntypedef float8 V; kernel void k(G float* x) { G V* v = x; }") == 32);
    CHECK(alignment("kernel void k(global float* x) { float8* generic = x; }") == 32);
    CHECK(alignment("#define P float8*\n") == 32);
    CHECK(alignment("union U { int2 a; };") == 8);
    CHECK(alignment("kernel void k(global void* x, double4 y) {}") == 32);
    CHECK(alignment("kernel void k(global half* x) { vloada_half16(0, x); }") == 32);
    CHECK(alignment("#define WIDE(T) (global T##4*)") == 128);
    CHECK(alignment("struct S { char c; } __attribute__((aligned(64))); f((global struct S*)x);") == 128);
}

} // namespace
} // namespace ceria::detail::rewriter_test

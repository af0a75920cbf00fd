#include "opencl/ProgramBuilder.h"

#include "Catch.h"
#include "opencl/ProgramBuilderRig.h"
#include "program/StoredProgram.h"
#include "program/TempFolder.h"

#include <ceria/Error.h>

#include <fmt/format.h>

namespace ceria::detail::program_builder_test {
namespace {

namespace fs = std::filesystem;
using test::message_of;
using test::TempFolder;
using Rig = test::ProgramBuilderRig;

/// What `kernel void answer(global int*)` writes, which must be the same in both of its forms.
int answer_of(const Rig& rig, const BuiltProgram& program) {
    const cl::Buffer out = rig.upload(std::vector{0, 0});
    cl::Kernel original(program.original, "answer");
    check(original.setArg(0, out), "setArg");
    rig.launch(original, cl::NullRange, {1}, {1});
    if (!Rig::signature(program, "answer").is_rewritten) return rig.download(out)[0];

    cl::Kernel rewritten(program.rewritten, "answer");
    check(rewritten.setArg(0, out), "setArg");
    check(rewritten.setArg(1, cl_ulong{sizeof(int)}), "setArg");
    check(rewritten.setArg(2, out), "setArg");
    check(rewritten.setArg(3, cl_ulong{0}), "setArg");
    rig.launch(rewritten, cl::NullRange, {1}, {1});
    const std::vector<int> answers = rig.download(out);
    CHECK(answers[1] == answers[0]);
    return answers[0];
}

void check_type(const KernelParameter& parameter, Scalar scalar, bool is_number, std::size_t size,
                std::size_t alignment) {
    CAPTURE(parameter.declaration);
    CHECK(parameter.type.scalar == scalar);
    CHECK(parameter.type.is_number == is_number);
    CHECK(parameter.type.size == size);
    CHECK(parameter.type.alignment == alignment);
}

TEST_CASE_METHOD(Rig, "a file with a byte-order mark and CRLF builds in a folder with spaces and accents") {
    const TempFolder folder;
    folder.write("mes données/value.h", "\xEF\xBB\xBF#pragma once\r\nconstant int value = 40; // 値");
    const fs::path file = folder.write(
        "mes données/k.cl", "\xEF\xBB\xBF#ifdef HOST\r\n#include <stdio.h>\r\n#include \"value.h\"\r\n#endif\r\n"
                            "#include \"value.h\"\r\n#include \"value.h\"\r\n"
                            "kernel void answer(global int* out) { *out = value + (TERMS); } // fin é");
    const BuiltProgram program = build_file(file, "-DTERMS=\"1 + 1\" -Werror");
    CHECK(signature(program, "answer").is_rewritten);
    CHECK(answer_of(*this, program) == 42);
}

TEST_CASE_METHOD(Rig, "a build error names the source and gives the lines of the files") {
    const TempFolder folder;
    folder.write("long.h", std::string(30, '\n'));
    const fs::path header = folder.write("bad.h", "\xEF\xBB\xBF\r\nconstant int a = first_fault;");
    const fs::path file = folder.write("k.cl", "#include \"bad.h\"\n#if 0\n#include \"long.h\"\n#else\n"
                                               "constant int b = second_fault;\n#endif\n"
                                               "constant int c = third_fault;");
    const std::string message = message_of<BuildError>([&] { return build_file(file, "-DA -DB"); });
    CHECK_HOLDS(message, "k.cl does not build");
    CHECK_HOLDS(message, header.string() + ":2:");
    CHECK_HOLDS(message, file.string() + ":5:");
    CHECK_HOLDS(message, file.string() + ":7:");

    folder.write("k.cl", "#include \"absent.h\"");
    CHECK_HOLDS(message_of<BuildError>([&] { return build_file(file); }),
                "absent.h is not found in " + folder.path().string());
}

TEST_CASE_METHOD(Rig, "an option that the compiler refuses is a build error that shows it") {
    CHECK_HOLDS(message_of<BuildError>([&] { return build_text("kernel void k() {}", "-no-such-option"); }),
                "-no-such-option");
}

TEST_CASE_METHOD(Rig, "a second build comes from the cache until something that it reads changes") {
    const TempFolder folder;
    const TempFolder cache;
    folder.write("value.h", "#define VALUE 1");
    const fs::path file = folder.write("k.cl", "#include \"value.h\"\ntypedef int T;\n"
                                               "kernel void answer(global T* out) { *out = VALUE + EXTRA; }");
    const auto build = [&](std::string_view options) { return build_file(file, options, cache.path()); };

    const BuiltProgram first = build("-DEXTRA=0");
    CHECK_FALSE(first.from_cache);
    const BuiltProgram second = build("-DEXTRA=0");
    CHECK(second.from_cache);
    CHECK(answer_of(*this, second) == 1);
    CHECK(second.kernels.at(0).is_rewritten);
    check_type(second.kernels.at(0).parameters.at(0), Scalar::i32, true, 4, 4);
    CHECK(encode({{}, {}, {}, second.kernels}) == encode({{}, {}, {}, first.kernels}));

    const fs::path entry = cache.files().at(0);
    fs::resize_file(entry, fs::file_size(entry) / 2);
    CHECK_FALSE(build("-DEXTRA=0").from_cache);

    CHECK(answer_of(*this, build("-DEXTRA=10")) == 11);
    CHECK(build("-DEXTRA=0").from_cache);
    folder.write("value.h", "#define VALUE 2");
    CHECK(answer_of(*this, build("-DEXTRA=0")) == 2);
    CHECK(cache.files().size() == 3);
}

TEST_CASE_METHOD(Rig, "a header named by a macro is read afresh by every build") {
    const TempFolder folder;
    const TempFolder cache;
    const fs::path file = folder.write("with space/k.cl", "#include NAME\n"
                                                          "kernel void answer(global int* out) { *out = VALUE; }");
    const auto build = [&] { return build_file(file, R"(-DNAME=\"value.h\")", cache.path()); };
    for (const int value : {1, 2}) {
        folder.write("with space/value.h", fmt::format("#define VALUE {}\n", value));
        const BuiltProgram program = build();
        CHECK(answer_of(*this, program) == value);
        CHECK(program.rewritten() == nullptr);
        CHECK(program.kernels.at(0).parameters.at(0).data_alignment == 128);
    }
    CHECK(cache.files().empty());

    const fs::path header = folder.write("with space/value.h", "#error broken\n");
    CHECK_HOLDS(message_of<BuildError>(build), header.string() + ":1:");
}

TEST_CASE_METHOD(Rig, "a pointer that is only indexed needs its element's alignment, whatever the others are cast to") {
    const auto alignments = [&](const std::string& macros) {
        const BuiltProgram program = build_text(macros + R"(
            #define AT(i) hidden[i]
            #define SAME(x) x
            typedef global float4* Wide;
            kernel void k(global int* restrict index, global float* cast, global float* addressed, global float* hidden,
                          global float* wrapped, global float* first, global float* out) {
                const float4 v = *(Wide)cast + *(Wide)&addressed[index[0]] + *(Wide)&AT(0);
                out[index[1]] = v.x + *first;
                out[1] = ((Wide)&SAME(wrapped[0]))->y;
            })");
        std::vector<std::uint32_t> all;
        for (const KernelParameter& parameter : signature(program, "k").parameters)
            all.push_back(parameter.data_alignment);
        return all;
    };
    CHECK(alignments("") == std::vector<std::uint32_t>{4, 16, 16, 16, 16, 4, 4});
    CHECK(alignments("#define ADDRESS(x) &x\n") == std::vector<std::uint32_t>(7, 16));
}

TEST_CASE_METHOD(Rig, "signatures resolve typedefs, structs, enums and vectors") {
    const BuiltProgram program = build_text(R"(
        typedef float real;
        typedef ushort4 quad;
        typedef int triple[3];
        typedef struct { char tag; long id; } Body;
        struct Bytes { char c[3]; };
        enum Mode { below = -1, above };
        kernel __attribute__((reqd_work_group_size(4, 2, 1)))
        void types(real a, global const real* restrict x, Body body, constant struct Bytes* bytes, enum Mode mode,
                   float3 v, local quad* scratch, global volatile unsigned int* count, global triple* rows) {
            local int own[8];
            own[get_local_id(0) + 4 * get_local_id(1)] = mode;
            barrier(CLK_LOCAL_MEM_FENCE);
            *count = own[*count % 8];
        }
        #define float int
        #define real char
    )");
    const Signature& kernel = signature(program, "types");
    const std::vector<KernelParameter>& parameters = kernel.parameters;
    REQUIRE(parameters.size() == 9);
    check_type(parameters[0], Scalar::f32, true, 4, 4);
    check_type(parameters[1], Scalar::f32, true, 4, 4);
    check_type(parameters[2], Scalar::none, false, 16, 8);
    check_type(parameters[3], Scalar::none, false, 3, 1);
    check_type(parameters[4], Scalar::i32, true, 4, 4);
    check_type(parameters[5], Scalar::f32, false, 16, 16);
    check_type(parameters[6], Scalar::u16, false, 8, 8);
    check_type(parameters[7], Scalar::u32, true, 4, 4);
    check_type(parameters[8], Scalar::i32, false, 12, 4);
    CHECK(parameters[1].declaration == "global const real* restrict x");
    CHECK(parameters[1].data_alignment == 4);
    CHECK(parameters[3].declaration == "constant struct Bytes* bytes");
    CHECK(parameters[6].space == AddressSpace::local);
    CHECK(parameters[7].is_volatile);
    CHECK(kernel.is_rewritten);
    CHECK(kernel.required_local == std::array<std::size_t, 3>{4, 2, 1});
    CHECK(kernel.local_bytes >= 32);
    CHECK(kernel.max_rewritten_group_size >= 8);
}

TEST_CASE_METHOD(Rig, "a kernel may share its name with a built-in function") {
    const BuiltProgram program = build_text("kernel void dot(float step) {}");
    CHECK(signature(program, "dot").is_rewritten);
    CHECK(signature(program, "dot").parameters.at(0).declaration == "float step");
    CHECK(signature(program, "dot").local_bytes == 0);
}

TEST_CASE_METHOD(Rig, "a type that cannot be resolved costs the other kernels nothing") {
    const BuiltProgram program = build_text(R"(
        typedef struct Hidden Opaque;
        typedef short sample;
        kernel void opaque(global Opaque* handle, global void* any, global float (*rows)[4]) {}
        kernel void image(read_only image1d_array_t picture, sampler_t sampler) {}
        kernel void plain(global sample* x) {}
    )");
    for (const KernelParameter& parameter : signature(program, "opaque").parameters) {
        CHECK(parameter.space == AddressSpace::global);
        check_type(parameter, Scalar::none, false, 0, 1);
    }
    CHECK(signature(program, "image").parameters.at(0).space == AddressSpace::unsupported);
    CHECK(signature(program, "image").parameters.at(1).space == AddressSpace::sampler);
    CHECK_FALSE(signature(program, "image").is_rewritten);
    CHECK(signature(program, "plain").is_rewritten);
    check_type(signature(program, "plain").parameters.at(0), Scalar::i16, true, 2, 2);
}

TEST_CASE_METHOD(Rig, "kernels that cannot be rewritten leave the rest of their file rewritten") {
    // These fit the device, but not with their offsets and the table.
    std::string buffers = "global int* p0";
    for (std::size_t i = 1; i < device.getInfo<CL_DEVICE_MAX_PARAMETER_SIZE>() / 16; ++i) {
        buffers += fmt::format(", global int* p{}", i);
    }
    const BuiltProgram program = build_text("kernel void crowded(" + buffers + R"() {}
        #define KERNEL(name) kernel void name(global int* out)
        constant int own[] = {1};
        int first(constant int* table) { return table[0]; }
        kernel void needs_constant(constant int* table, global int* out) { *out = first(table) + first(own); }
        kernel void callee(global int* out) { *out = 7; }
        kernel void answer(global int* out) { callee(out); }
        #if 0
        kernel void hidden(global int* out) {}
        #endif
        KERNEL(hidden) {}
    )");
    for (const Signature& kernel : program.kernels) {
        CAPTURE(kernel.name);
        CHECK(kernel.is_rewritten == (kernel.name == "answer"));
    }
    CHECK(program.kernels.size() == 5);
    CHECK(answer_of(*this, program) == 7);
}

TEST_CASE_METHOD(Rig, "assembly stops the rewrite only where the compiler sees it") {
    const std::string text = R"(
        typedef int T;
        #ifdef ASSEMBLY
        int helper(void) __asm__("renamed_helper");
        #endif
        int helper(void) { return 3; }
        kernel void answer(global T* out) { *out = helper(); }
    )";
    CHECK(build_text(text).kernels.at(0).is_rewritten);
    const BuiltProgram program = build_text(text, "-DASSEMBLY");
    CHECK(program.rewritten() == nullptr);
    check_type(program.kernels.at(0).parameters.at(0), Scalar::i32, true, 4, 4);
    CHECK(answer_of(*this, program) == 3);
}

TEST_CASE_METHOD(Rig, "a source with no kernel builds, and has none") {
    CHECK(build_text("").kernels.empty());
}

TEST_CASE("a failed call is named with its status") {
    CHECK(message_of<DeviceError>([] { check(CL_INVALID_VALUE, "clCall"); }) == "clCall failed with CL_INVALID_VALUE");
    CHECK_THROWS_AS(check(CL_MEM_OBJECT_ALLOCATION_FAILURE, "clCall"), OutOfMemory);
    CHECK(status_name(-9999) == "status -9999");
}

} // namespace
} // namespace ceria::detail::program_builder_test

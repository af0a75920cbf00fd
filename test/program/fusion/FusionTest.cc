// FUSION_SEED is the first program's number and FUSION_PROGRAMS their count.

#include "Catch.h"
#include "Dice.h"
#include "program/fusion/Job.h"

#include <algorithm>

namespace ceria::test::fusion_test {
namespace {

constexpr std::size_t kernels_in_a_program = 18;

/// The index of the first difference, or -1.
std::ptrdiff_t first_difference(const FusionJob::Words& left, const FusionJob::Words& right) {
    return left == right ? -1 : std::ranges::mismatch(left, right).in1 - left.begin();
}

bool promises_fusion(const GeneratedKernel& kernel, const Config& config) {
    const bool has_tile = std::ranges::any_of(kernel.parameters, [](const Parameter& one) { return one.rows > 1; });
    return !(has_tile && config.zero_copy);
}

void compare(const GeneratedProgram& program, const std::vector<FusionJob>& jobs,
             const std::vector<FusionJob::Words>& expected, const Config& config) {
    CAPTURE(config.fuse, config.zero_copy);
    TaskManager manager(config);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        const GeneratedKernel& kernel = program.kernels[i];
        CAPTURE(kernel.text, kernel.global.sizes, kernel.local.sizes);
        manager.gpu_register_source(i, program.text, kernel.name);
        const std::uint64_t before = manager.stats().launches;
        CHECK(first_difference(jobs[i].run(manager, static_cast<int>(i)), expected[i]) == -1);
        const std::uint64_t launches = manager.stats().launches - before;
        if (!config.fuse) {
            CHECK(launches >= FusionJob::tasks);
        } else if (promises_fusion(kernel, config)) {
            CHECK(launches < FusionJob::tasks);
        }
    }
}

TEST_CASE_METHOD(ProgramBuilderRig, "generated kernels give the same bytes fused, alone and through plain OpenCL",
                 "[device][fusion]") {
    const std::uint64_t first = number_from("FUSION_SEED", 0);
    const std::uint64_t seed = first + GENERATE(range<std::uint64_t>(0, number_from("FUSION_PROGRAMS", 1)));
    CAPTURE(seed);
    const GeneratedProgram program = generate_program(seed, kernels_in_a_program);
    const cl::Program plain(context, program.text);
    const cl_int status = plain.build("-w");
    INFO(plain.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
    REQUIRE(status == CL_SUCCESS);

    std::vector<FusionJob> jobs;
    std::vector<FusionJob::Words> expected;
    for (const GeneratedKernel& kernel : program.kernels) {
        const FusionJob& job = jobs.emplace_back(kernel, seed + jobs.size(), (seed + jobs.size()) % 5 >= 2);
        CHECK(first_difference(expected.emplace_back(job.run_plain(*this, plain)), job.start()) != -1);
    }

    Config config;
    config.cache_dir.clear(); // Asked for its binary, PoCL would compile every kernel once more.
    config.check = false;
    for (const bool fuse : {true, false}) {
        for (const bool zero_copy : {false, true}) {
            config.fuse = fuse;
            config.zero_copy = zero_copy;
            compare(program, jobs, expected, config);
        }
    }
}

} // namespace
} // namespace ceria::test::fusion_test

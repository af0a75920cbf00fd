// MERGE_SEED is the first sample's number, MERGE_SAMPLES their count, and MERGE_TASKS the tasks of each graph.

#include "Catch.h"
#include "Dice.h"
#include "merge/Sampler.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

namespace ceria::test::same_bytes_test {
namespace {

using Words = std::vector<std::uint32_t>;

struct Job {
    std::size_t kernel = 0;
    std::uint32_t salt = 0;
    std::array<std::size_t, 3> slots{}; ///< Of `out`, `a` and `b`.
    Extent global, local, offset;
};

/// Few slots make a deep graph, and many a wide one.
struct Shape {
    std::size_t slots;
    bool has_one_group; ///< Most tasks have only one, of one size, so that they make strands.
};

Job random_job(const Sample& sample, const Shape& shape, bool has_offsets, std::mt19937_64& random) {
    Job job;
    job.kernel = random() % sample.kernels.size();
    job.salt = static_cast<std::uint32_t>(random());
    const SampleKernel& kernel = sample.kernels[job.kernel];
    const std::size_t out = random() % shape.slots;
    const auto other = [&] { return (out + 1 + random() % (shape.slots - 1)) % shape.slots; };
    job.slots = {out, other(), other()};

    const std::size_t dimensions = 1 + random() % 3;
    const std::array<std::size_t, 3> most = dimensions == 1
                                                ? std::array<std::size_t, 3>{sample_words, 1, 1}
                                                : std::array<std::size_t, 3>{32, 8, dimensions == 3 ? 8U : 1U};
    job.global.dimensions = job.local.dimensions = job.offset.dimensions = static_cast<std::uint8_t>(dimensions);
    const bool is_single = shape.has_one_group && random() % 16 != 0;
    std::size_t room = random() % 8 == 0 ? 512 : 256;
    for (std::size_t d = 0; d < dimensions; ++d) {
        std::size_t& local = job.local.sizes[d];
        local = 1 + random() % std::min(room, most[d]);
        if (kernel.needs_whole_warps && d == 0) local = (local + 31) / 32 * 32;
        if (is_single && (kernel.needs_whole_warps || random() % 4 != 0)) local = d != 0 ? 1 : 32;
        room = std::max<std::size_t>(room / local, 1);
        job.global.sizes[d] = local * (is_single ? 1 : 1 + random() % (most[d] / local));
        job.offset.sizes[d] = has_offsets && random() % 2 == 0 ? random() % 100000 : 0;
    }
    if (kernel.ignores_groups && random() % 2 == 0) job.local = {};
    return job;
}

void spawn(TaskManager& manager, const Sample& sample, const Job& job, Buffer<std::uint32_t>& words) {
    const auto slot = [&](std::size_t i) { return words.slice(job.slots[i] * sample_words, sample_words); };
    const SampleValues values{job.salt | 1U, static_cast<std::uint8_t>(job.salt), job.salt * 0x100000001UL};
    const auto make = [&](const auto&... more) {
        return manager.create_task(job.kernel, job.salt, values, inout(slot(0)), in(slot(1)), in(slot(2)), more...);
    };
    const std::size_t items = job.local.sizes[0] * job.local.sizes[1] * job.local.sizes[2];
    HTask task = sample.kernels[job.kernel].takes_local ? make(local<std::uint32_t>(items)) : make();
    task.NDrange(job.global, job.local, job.offset).spawn();
}

struct Outcome {
    Words words;
    std::uint64_t launches;
};

/// Spawns the jobs, and then replays them.
Outcome run(TaskManager& manager, const Sample& sample, const std::vector<Job>& jobs, const Words& start) {
    Buffer<std::uint32_t> words = manager.adopt(Words(start));
    const std::uint64_t before = manager.stats().launches;
    const auto spawn_all = [&] {
        for (const Job& job : jobs) spawn(manager, sample, job, words);
    };
    spawn_all();
    const Recording recording = manager.record(spawn_all);
    // A card makes a graph of its own from the second replay on.
    for (int replay = 0; replay < 3; ++replay) recording.spawn();
    manager.wait_all();
    const auto result = words.read();
    return {{result.begin(), result.end()}, manager.stats().launches - before};
}

void compare_forms(detail::Api api) {
    const std::uint64_t seed =
        number_from("MERGE_SEED", 0) + GENERATE(range<std::uint64_t>(0, number_from("MERGE_SAMPLES", 1)));
    const bool is_cuda = api == detail::Api::cuda;
    const Sample sample = generate_sample(seed, api);
    CAPTURE(seed, is_cuda);
    const auto start = [&](TaskManager& manager, const char* options) {
        for (std::size_t i = 0; i < sample.kernels.size(); ++i)
            manager.gpu_register_source(i, sample.text, sample.kernels[i].name, options);
        manager.warm_up();
    };
    TaskManager alone({.fuse = false});
    TaskManager fused;
    TaskManager merged;
    start(alone, "");
    // An option for the assembler keeps kernels from merging.
    start(fused, is_cuda ? "-Xptxas=-O3" : "-cl-nv-verbose");
    start(merged, "");

    std::mt19937_64 random(seed);
    for (const Shape& shape :
         {Shape{2, true}, Shape{3, false}, Shape{16, true}, Shape{64, false}, Shape{1024, false}}) {
        CAPTURE(shape.slots);
        Words first(shape.slots * sample_words);
        std::ranges::generate(first, [&] { return static_cast<std::uint32_t>(random()); });
        std::vector<Job> jobs(number_from("MERGE_TASKS", 2000));
        std::ranges::generate(jobs, [&] { return random_job(sample, shape, !is_cuda, random); });

        const Outcome expected = run(alone, sample, jobs, first);
        CHECK(bool(expected.words != first));
        const Outcome when_fused = run(fused, sample, jobs, first);
        CHECK(bool(when_fused.words == expected.words));
        const Outcome when_merged = run(merged, sample, jobs, first);
        CHECK(bool(when_merged.words == expected.words));
        CHECK(when_merged.launches < when_fused.launches);
    }
}

} // namespace

TEST_CASE("generated CUDA kernels give the same bytes merged, fused and alone", "[.cuda][merge]") {
    compare_forms(detail::Api::cuda);
}

TEST_CASE("generated OpenCL kernels give the same bytes merged, fused and alone", "[.mixed][merge]") {
    compare_forms(detail::Api::opencl);
}

} // namespace ceria::test::same_bytes_test

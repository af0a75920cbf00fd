// Merged launches on a scripted device.

#include "Catch.h"
#include "ScriptedDevice.h"
#include "gpu/Lull.h"

#include <fmt/core.h>

#include <chrono>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

namespace ceria::test::merging_test {
namespace {

using Words = std::vector<std::uint32_t>;
using Lines = std::vector<std::string>;

constexpr std::size_t slot_words = 512;

/// `out = out * (2 * kernel + 3) + a + b` on the first `items` words of three slots.
struct Job {
    std::size_t kernel;
    std::size_t items;
    std::size_t out, a, b;
};

void blend(std::size_t kernel, std::size_t items, std::uint32_t* out, const std::uint32_t* a, const std::uint32_t* b) {
    for (std::size_t i = 0; i < items; ++i) out[i] = out[i] * static_cast<std::uint32_t>(2 * kernel + 3) + a[i] + b[i];
}

struct MergingRig {
    explicit MergingRig(std::size_t kernels = 8) : expected(64 * slot_words) {
        std::iota(expected.begin(), expected.end(), 1);
        script.limits.compute_units = 100;
        script.limits.merges = true;
        for (std::size_t k = 0; k < kernels; ++k) {
            script.kernels.push_back({fmt::format("k{}", k), "ppp", [k](const ScriptedCall& call) {
                                          blend(k, call.items, call.words(0), call.words(1), call.words(2));
                                      }});
        }
    }

    void start() {
        manager.emplace(plain_config(), script.backend());
        for (std::size_t k = 0; k < script.kernels.size(); ++k)
            manager->gpu_register_source(k, "plain", script.kernels[k].name);
        words = manager->adopt(Words(expected));
    }

    /// Replays the jobs, so that they are one list whatever the timing. Returns the launches that they took.
    std::uint64_t replay(const std::vector<Job>& jobs) {
        const std::uint64_t before = manager->stats().launches;
        manager->record([&] { spawn(jobs); }).spawn();
        manager->wait_all();
        return manager->stats().launches - before;
    }

    void spawn(const std::vector<Job>& jobs) {
        for (const Job& job : jobs) {
            const auto slice = [&](std::size_t slot) { return words.slice(slot * slot_words, job.items); };
            manager->create_task(job.kernel, inout(slice(job.out)), in(slice(job.a)), in(slice(job.b)))
                .NDrange({job.items}, {64})
                .spawn();
            const auto at = [&](std::size_t slot) { return &expected[slot * slot_words]; };
            blend(job.kernel, job.items, at(job.out), at(job.a), at(job.b));
        }
    }

    [[nodiscard]] bool is_right() { return std::ranges::equal(words.read(), expected); }

    /// Each follows the one before.
    static std::vector<Job> chain(std::size_t tasks, std::size_t items, std::size_t kernels = 8,
                                  std::size_t first = 0) {
        std::vector<Job> jobs;
        for (std::size_t i = 0; i < tasks; ++i) jobs.push_back({first + i % kernels, items, 0, 1, 2});
        return jobs;
    }

    Script script;
    Words expected;
    std::optional<TaskManager> manager;
    Buffer<std::uint32_t> words;
};

} // namespace

TEST_CASE_METHOD(MergingRig, "tasks of any kernels, sizes and order share a launch, spawned and replayed") {
    script.seed = GENERATE(1U, 2U, 3U);
    start();
    manager->warm_up();
    CHECK(script.log({"merge"}) == Lines{"merge 8"});
    std::mt19937 random(script.seed);
    std::vector<Job> jobs;
    for (int i = 0; i < 3000; ++i) {
        const std::size_t out = random() % 64;
        const auto other = [&] { return (out + 1 + random() % 63) % 64; };
        jobs.push_back({random() % 8, 64 * (1 + random() % 8), out, other(), other()});
    }
    spawn(jobs);
    CHECK(is_right());
    CHECK(replay(jobs) == 1);
    CHECK(is_right());
}

TEST_CASE_METHOD(MergingRig,
                 "a chain of one-group tasks stays in one work-group, and wider tasks wait for each other") {
    start();
    manager->warm_up();
    replay(chain(100, 64));
    replay(chain(100, 128));
    CHECK(script.log({"launch"}) == Lines{"launch merged x1", "launch merged x200"});
    CHECK(is_right());
}

TEST_CASE("a list that is held back is let go each time that it has stopped growing") {
    detail::TaskList running;
    detail::Lull lull;
    const auto has_come_with = [&](std::size_t held) {
        running.held_tasks = held;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return lull.releases(running, detail::Clock::now());
    };
    lull.watch(running);
    for (const std::size_t held : {0, 0, 1, 5}) CHECK_FALSE(has_come_with(held));
    CHECK(has_come_with(5));
    CHECK_FALSE(has_come_with(5));
    CHECK_FALSE(has_come_with(9));
    CHECK(has_come_with(9));
    CHECK(running.released_tasks == 9);
}

TEST_CASE("a long list that keeps growing is let go when the one before it is about to end") {
    using namespace std::chrono_literals;
    detail::TaskList running;
    running.expected_seconds = 1.6F;
    detail::Lull lull;
    const auto is_released_after = [&](detail::Clock::duration time) {
        running.held_tasks += 200;
        std::this_thread::sleep_for(110ms);
        return lull.releases(running, detail::Clock::now() - time);
    };
    lull.watch(running);
    CHECK_FALSE(is_released_after(0ms));
    CHECK(is_released_after(1300ms));
    CHECK(running.released_tasks == SIZE_MAX);
}

TEST_CASE_METHOD(MergingRig, "a list that is held back is enqueued while the one before it still runs") {
    // The scheduler then polls, and the first list does not end until it is prompt.
    script.limits.waits_asleep = false;
    start();
    words.prefetch(gpu(0));
    const auto comes_true = [](const auto& holds) { return detail::spin_until(std::chrono::seconds(20), holds); };
    script.is_prompt = true;
    manager->warm_up();
    manager->wait_all();
    script.is_prompt = false;
    for (std::size_t lists = 1; lists <= 2; ++lists) {
        spawn(chain(1, 64));
        CHECK(comes_true([&] { return script.log({"launch"}).size() == lists; }));
    }
    script.is_prompt = true;
    CHECK(is_right());
}

TEST_CASE("a merged launch that lacks one wait gives wrong bytes") {
    std::size_t wrong = 0;
    for (unsigned seed = 1; seed <= 8; ++seed) {
        MergingRig rig;
        rig.script.seed = seed;
        rig.script.drops_waits = true;
        rig.start();
        rig.manager->warm_up();
        rig.replay(MergingRig::chain(20, 128));
        wrong += rig.is_right() ? 0 : 1;
    }
    CHECK(wrong >= 4);
}

TEST_CASE_METHOD(MergingRig, "a task that fills the device runs as written, between the merged launches") {
    script.limits.compute_units = 1;
    start();
    manager->warm_up();
    std::vector<Job> jobs = chain(11, 64);
    jobs[5].items = slot_words;
    replay(jobs);
    CHECK(script.log({"launch"}) == Lines{"launch merged x1", "launch k5 x1", "launch merged x1"});
    CHECK(is_right());
}

TEST_CASE_METHOD(MergingRig, "a kernel that does not build merged keeps no other out") {
    script.unmergeable_kernel = "k7";
    start();
    manager->warm_up();
    CHECK(replay(chain(16, 64)) == 4);
    CHECK(is_right());
}

TEST_CASE("kernels are merged unasked, late ones join, and hundreds take few builds") {
    constexpr std::size_t kernels = 300;
    MergingRig rig(kernels);
    rig.start();
    const auto comes_to_one_launch = [&](const std::vector<Job>& jobs) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
        while (rig.replay(jobs) != 1) {
            if (std::chrono::steady_clock::now() > deadline) return false;
        }
        return true;
    };
    CHECK(comes_to_one_launch(MergingRig::chain(16, 64, 2)));
    CHECK(comes_to_one_launch(MergingRig::chain(16, 64, 3)));
    for (std::size_t k = 3; k < kernels; ++k) rig.replay(MergingRig::chain(8, 64, 1, k));
    CHECK(comes_to_one_launch(MergingRig::chain(64, 64, 1, kernels - 1)));
    CHECK(rig.script.log({"merge"}).size() < 20);
    CHECK(rig.is_right());
}

} // namespace ceria::test::merging_test

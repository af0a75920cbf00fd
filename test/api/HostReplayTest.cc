// Replays of many CPU tasks, which run from a plan.

#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"
#include "api/Runtime.h"

#include <atomic>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace host_replay_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t words = 96;
constexpr int rounds = 4;

/// One task of a random program.
struct Step {
    enum class Kind : std::uint8_t { updates, overwrites, has_children, has_kernel_child, is_kernel };

    Kind kind;
    std::size_t input;
    std::size_t output;
    std::size_t size;
    int fails_in; ///< A round, or none.
};

/// All that a program can tell of its rounds.
struct Outcome {
    std::vector<Word> words;
    std::vector<std::string> failures;
    std::uint64_t tasks = 0;

    bool operator==(const Outcome&) const = default;
};

std::vector<Step> random_steps(Dice& dice) {
    const std::size_t failures = dice.pick({0, 0, 30, 200});
    const std::size_t kernels = dice.pick({0, 0, 60});
    const std::size_t longest = dice.pick({1, 3, 12});
    std::vector<Step> steps;
    for (std::size_t count = 60 + dice.below(200); steps.size() < count;) {
        Step step{static_cast<Step::Kind>(dice.below(3)), 0, 0, 1 + dice.below(longest), -1};
        if (kernels != 0 && dice.one_in(kernels))
            step.kind = dice.pick({Step::Kind::has_kernel_child, Step::Kind::is_kernel});
        if (failures != 0 && dice.one_in(failures)) step.fails_in = static_cast<int>(dice.below(rounds));
        step.input = dice.below(words - step.size);
        step.output = dice.below(words - step.size);
        if (step.input + step.size <= step.output || step.output + step.size <= step.input) steps.push_back(step);
    }
    return steps;
}

class Player : Workshop {
public:
    Player(unsigned workers, bool is_buffer) {
        start(Bench::scripted, plain_config(workers));
        std::iota(array_.begin(), array_.end(), Word{1});
        if (is_buffer) buffer_.emplace(manager->adopt(array_));
    }

    /// `waits` tells whether each round is waited for. If not, the marks of one reach the next.
    Outcome play(const std::vector<Step>& steps, bool is_recorded, bool waits) && {
        Outcome outcome;
        std::vector<std::atomic<int>> runs(steps.size());
        const auto spawn_all = [&] {
            for (std::size_t i = 0; i < steps.size(); ++i) {
                const auto with = [&](auto slice) {
                    spawn(steps[i], i, runs[i], slice(steps[i].input), slice(steps[i].output));
                };
                const std::size_t size = steps[i].size;
                buffer_ ? with([&](std::size_t first) { return buffer_->slice(first, size); })
                        : with([&](std::size_t first) { return std::span(array_).subspan(first, size); });
            }
        };
        const Recording recording = is_recorded ? manager->record(spawn_all) : Recording();
        for (int round = 0; round < rounds; ++round) {
            is_recorded ? static_cast<void>(recording.spawn()) : spawn_all();
            if (waits || round + 1 == rounds) wait(outcome);
        }
        outcome.tasks = manager->stats().tasks;
        // This brings all words home, also those that are marked.
        if (buffer_) static_cast<void>(buffer_->write());
        outcome.words = array_;
        return outcome;
    }

private:
    void spawn(const Step& step, std::size_t place, std::atomic<int>& runs, const auto& input, const auto& output) {
        const std::string name = std::to_string(place);
        if (step.kind == Step::Kind::is_kernel) {
            task(Add, GPU_ANY, in(input), inout(output)).set_name(name).spawn();
            return;
        }
        const auto body = [this, &step, &runs](Word salt, std::span<const Word> x, std::span<Word> y) {
            if (runs++ == step.fails_in) throw std::domain_error("planned");
            const Word kept = step.kind == Step::Kind::overwrites ? 0 : 3;
            for (std::size_t i = 0; i < y.size(); ++i) y[i] = (kept == 0 ? 0 : kept * y[i]) + x[i] + salt;
            if (step.kind == Step::Kind::has_kernel_child) task(Increment, GPU_ANY, inout(y)).spawn();
            if (step.kind != Step::Kind::has_children) return;
            task(Add, CPU_ANY, in(x), inout(y)).spawn();
            manager->create_task([](Word& first) { first *= 5; }, inout(y.front())).spawn();
        };
        const auto salt = static_cast<Word>(place);
        HTask handle = step.kind == Step::Kind::overwrites
                           ? manager->create_task(body, salt, in(input), overwrite(output))
                           : manager->create_task(body, salt, in(input), inout(output));
        handle.set_name(name).spawn();
    }

    void wait(Outcome& outcome) {
        try {
            manager->wait_all();
        } catch (const std::exception& error) {
            outcome.failures.emplace_back(error.what());
        }
        for (const TaskFailure& failure : manager->failures())
            outcome.failures.push_back(failure.task + failure.message);
    }

    std::vector<Word> array_ = std::vector<Word>(words);
    std::optional<Buffer<Word>> buffer_;
};

} // namespace

TEST_CASE("a replay of CPU tasks gives the words, the errors and the counts of spawning them again") {
    for (unsigned seed = 0; seed < number_from("RECORDING_PROGRAMS", 40); ++seed) {
        Dice dice(seed);
        const auto workers = static_cast<unsigned>(1 + dice.below(3));
        const bool is_buffer = dice.one_in(2);
        const bool waits = dice.one_in(2);
        const std::vector<Step> steps = random_steps(dice);
        const Outcome spawned = Player(workers, is_buffer).play(steps, false, waits);
        const Outcome replayed = Player(workers, is_buffer).play(steps, true, waits);
        CAPTURE(seed);
        REQUIRE(replayed.failures == spawned.failures);
        REQUIRE(replayed.words == spawned.words);
        REQUIRE(replayed.tasks == spawned.tasks);
    }
}

TEST_CASE("a replayed wavefront is one task to Core, and its group can cancel it") {
    constexpr std::size_t side = 20;
    std::vector<std::uint64_t> grid(side * side, 1);
    TaskManager manager(plain_config(3));
    TaskGroup group(manager);
    detail::Runtime* runtime = nullptr;
    bool cancels = false;
    const auto add = [&](std::uint64_t above, std::uint64_t left, std::uint64_t& own) {
        own = above + left;
        if (&own != &grid[side + 1]) return;
        runtime = detail::Frame::innermost->task.runtime;
        if (cancels) group.cancel();
    };
    const Recording wave = manager.record([&] {
        for (std::size_t at = side; at < grid.size(); ++at) {
            if (at % side != 0)
                group.create_task(add, in(grid[at - side]), in(grid[at - 1]), overwrite(grid[at])).spawn();
        }
    });
    wave.spawn();
    group.wait();
    CHECK(grid.back() == 35'345'263'800); // 38 choose 19.
    runtime->with_core([](const detail::Core& core) { CHECK(core.tasks_ended() == 1); });

    cancels = true;
    grid.back() = 0;
    wave.spawn();
    CHECK_THROWS_AS(group.wait(), Cancelled);
    CHECK(group.failures().size() == wave.size() - 1);
    CHECK(grid.back() == 0);
}

TEST_CASE("a replay of thousands of independent tasks runs each once, also when one fails") {
    std::vector<int> counts(5000);
    TaskManager manager(plain_config(GENERATE(1, 3)));
    const auto count = [&](int& own) {
        if (++own == 2 && &own == &counts[7]) throw std::domain_error("planned");
    };
    const Recording all = manager.record([&] {
        for (int& own : counts) manager.create_task(count, inout(own)).spawn();
    });
    all.spawn();
    all.spawn();
    CHECK_THROWS_AS(manager.wait_all(), std::domain_error);
    CHECK(manager.failures().size() == 1);
    CHECK(counts == std::vector(5000, 2));
}

TEST_CASE("a recording that goes before its replay ends lets go of its callables with it") {
    TaskManager manager(plain_config());
    Gate gate;
    bool has_gone = false;
    {
        // Its destructor needs Core.
        const std::shared_ptr<void> owned(nullptr, [&](void* /*nothing*/) { has_gone = manager.stats().tasks == 100; });
        const Recording all = manager.record([&] {
            for (int i = 0; i < 100; ++i) manager.create_task([&gate, owned] { gate.pass(); }).spawn();
        });
        all.spawn();
    }
    gate.open();
    manager.wait_all();
    CHECK(has_gone);
}

TEST_CASE("an urgent task, or one set to a worker, does not wait for a replay to end") {
    TaskManager manager(plain_config(1));
    Gate has_started;
    Gate may_go_on;
    int links = 0;
    int links_before = 0;
    const Recording chain = manager.record([&] {
        const auto link = [&](int& count) { has_started.open(), may_go_on.pass(), ++count; };
        for (int i = 0; i < 100; ++i) manager.create_task(link, inout(links)).spawn();
    });
    chain.spawn();
    has_started.pass();
    HTask other = manager.create_task([&] { links_before = links; });
    (GENERATE(false, true) ? other.set_priority(1) : other.set_cpu(cpu(0))).spawn();
    static_cast<void>(manager.stats()); // Core reads all that has been spawned.
    may_go_on.open();
    manager.wait_all();
    CHECK(links_before == 1);
}

} // namespace host_replay_test

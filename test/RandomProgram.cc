#include "RandomProgram.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <random>
#include <span>
#include <stdexcept>

namespace ceria::test {

namespace {

using Word = std::uint32_t;
using Memory = std::pmr::vector<Word>;
using Words = std::span<Word>;
using Input = std::span<const Word>;

enum Command { Blend, Fill, Stir };

// Each strides over its range, so that one ND-range serves every length. Swapping two of them changes the result.
constexpr const char* source = R"(
kernel void blend(uint salt, global const uint* x, uint nx, global uint* y, uint ny) {
    for (uint i = get_global_id(0); i < ny; i += get_global_size(0)) y[i] = y[i] * 31 + x[i % nx] + salt;
}
kernel void fill(uint salt, global uint* x, uint nx, global uint* y, uint ny) {
    for (uint i = get_global_id(0); i < ny; i += get_global_size(0)) y[i] = x[i % nx] * 7 + i + salt;
}
kernel void stir(uint salt, global const uint* x, uint nx, global uint* y, uint ny) {
    for (uint i = 2 * get_global_id(0); i < ny; i += 2 * get_global_size(0)) y[i] = (y[i] ^ salt) * 3;
})";

void run(Command command, Word salt, Input x, Words y) {
    for (std::size_t i = 0; i < y.size(); ++i) {
        if (command == Blend) y[i] = y[i] * 31 + x[i % x.size()] + salt;
        if (command == Fill) y[i] = x[i % x.size()] * 7 + static_cast<Word>(i) + salt;
        if (command == Stir && i % 2 == 0) y[i] = (y[i] ^ salt) * 3;
    }
}

struct Range {
    std::size_t first = 0;
    std::size_t size = 0;

    [[nodiscard]] bool overlaps(const Range& other) const {
        return first < other.first + other.size && other.first < first + size;
    }
    template <class Vector>
    [[nodiscard]] std::span<typename Vector::value_type> in(Vector& memory) const {
        return std::span(memory).subspan(first, size);
    }
};

struct Step {
    Command command = Blend;
    Word salt = 0;
    std::optional<std::size_t> salt_word; ///< Takes the salt from memory instead, as `in(one object)`.
    Range x;
    Range y;
    Where where;
    std::optional<std::size_t> waits_for;
    bool has_post = false;
    bool has_no_items = false;
    bool throws = false;
    bool runs_as_child = false;
    bool is_awaited = false;
    bool then_host_edits = false;
};

enum class Outcome { ran, threw, skipped };

class Generator {
public:
    Generator(const Randomness& randomness, std::size_t words, std::size_t devices)
        : randomness_(randomness), words_(words), devices_(devices), random_(randomness.seed),
          host_odds_(2 + below(12)) {}

    Step next(std::size_t index) {
        Step step;
        step.command = static_cast<Command>(below(3));
        step.salt = static_cast<Word>(random_());
        step.y = range();
        step.x = range();
        if (step.x.overlaps(step.y)) step.x = step.y;
        if (one_in(30)) step.y.size = 0;
        if (const Range word{below(words_), 1}; one_in(10) && !word.overlaps(step.y)) step.salt_word = word.first;
        step.where = one_in(host_odds_) ? (one_in(5) ? IO_ANY : CPU_ANY)
                     : one_in(2)        ? ANY
                                        : gpu(std::int32_t(below(devices_)));
        if (index != 0 && one_in(15)) step.waits_for = below(index);
        step.has_post = one_in(15);
        step.has_no_items = one_in(40);
        step.runs_as_child = one_in(25);
        step.throws = randomness_.has_failures && one_in(150);
        // A wait that throws lifts marks at a moment that depends on timing, so failing programs wait only at the end.
        step.is_awaited = !randomness_.has_failures && one_in(40);
        step.then_host_edits = !randomness_.has_failures && one_in(100);
        return step;
    }

private:
    std::size_t below(std::size_t limit) { return random_() % limit; }
    bool one_in(std::size_t odds) { return below(odds) == 0; }

    /// Half are cells of a grid, which meet again exactly or not at all and so chain and fuse.
    Range range() {
        const std::size_t cell = randomness_.longest_range / 3;
        if (one_in(2)) return {below(words_ / cell) * cell, cell};
        const std::size_t size = 1 + below(randomness_.longest_range);
        return {below(words_ - size + 1), size};
    }

    Randomness randomness_;
    std::size_t words_;
    std::size_t devices_;
    std::mt19937 random_;
    std::size_t host_odds_;
};

/// The meaning of a program: its tasks one at a time, with a mark on each word that a failure has touched.
struct SerialRun {
    explicit SerialRun(const Memory& start) : memory(start), marked(start.size()), unspecified(start.size()) {}

    void apply(const Step& step) {
        const auto is_marked = [&](const Range& range) { return std::ranges::count(range.in(marked), 1) != 0; };
        const bool is_skipped = is_marked(step.x) || (step.command != Fill && is_marked(step.y)) ||
                                (step.salt_word && is_marked({*step.salt_word, 1})) ||
                                (step.waits_for && outcomes[*step.waits_for] != Outcome::ran);
        outcomes.push_back(is_skipped ? Outcome::skipped : step.throws ? Outcome::threw : Outcome::ran);
        if (outcomes.back() != Outcome::ran) {
            std::ranges::fill(step.y.in(marked), 1);
            if (outcomes.back() == Outcome::threw) std::ranges::fill(step.y.in(unspecified), 1);
        } else if (!step.has_no_items) {
            run(step.command, step.salt_word ? memory[*step.salt_word] : step.salt, step.x.in(memory),
                step.y.in(memory));
            std::ranges::fill(step.y.in(marked), 0);
            std::ranges::fill(step.y.in(unspecified), 0);
        }
    }

    [[nodiscard]] std::string compare(const Memory& actual) const {
        for (std::size_t i = 0; i < memory.size(); ++i) {
            if (unspecified[i] == 0 && actual[i] != memory[i]) {
                return fmt::format("after {} tasks, word {} is {} and not {}", outcomes.size(), i, actual[i],
                                   memory[i]);
            }
        }
        return {};
    }

    Memory memory;
    std::vector<char> marked;
    std::vector<char> unspecified;
    std::vector<Outcome> outcomes;
};

HTask create(TaskManager& manager, const Step& step, Memory& memory) {
    const Words x = step.x.in(memory);
    const Words y = step.y.in(memory);
    const auto output = step.command == Fill ? overwrite(y) : inout(y);
    const auto with_salt = [&](const auto& salt) {
        if (step.throws) {
            return manager.create_task([](Word, Input, Words) { throw std::domain_error("planned"); }, salt, in(x),
                                       output);
        }
        if (step.runs_as_child) {
            Step child = step;
            child.runs_as_child = false;
            const auto parent = [&manager, &memory, child](Word, Input, Words) {
                create(manager, child, memory).spawn();
            };
            return manager.create_task(parent, salt, in(x), output).NDrange({step.has_no_items ? 0 : 1});
        }
        return manager.create_task(step.command, salt, in(x), x.size(), output, y.size())
            .NDrange({step.has_no_items ? 0 : 8})
            .set_cpu(step.where);
    };
    return step.salt_word ? with_salt(in(memory[*step.salt_word])) : with_salt(step.salt);
}

Outcome outcome_of(const HTask& task) {
    try {
        task.wait();
        return Outcome::ran;
    } catch (const Skipped&) {
        return Outcome::skipped;
    } catch (const std::domain_error&) {
        return Outcome::threw;
    }
}

} // namespace

std::vector<ScriptedKernel> random_program_kernels() {
    const auto kernel = [](const char* name, Command command) {
        return ScriptedKernel{
            name, "vpvpv", [command](const ScriptedCall& call) {
                run(command, call.value(0), {call.words(1), call.value(2)}, {call.words(3), call.value(4)});
            }};
    };
    return {kernel("blend", Blend), kernel("fill", Fill), kernel("stir", Stir)};
}

void register_random_commands(TaskManager& manager) {
    for (const auto& [command, name] : {std::pair{Blend, "blend"}, {Fill, "fill"}, {Stir, "stir"}}) {
        manager.gpu_register_source(command, source, name);
        manager.register_task(command,
                              [which = command](Word salt, Input x, Word, Words y, Word) { run(which, salt, x, y); });
    }
}

std::string compare_with_serial_run(TaskManager& manager, const Randomness& randomness) {
    Memory memory(randomness.longest_range * (2 + randomness.seed % 16),
                  randomness.seed % 2 == 0 ? manager.pinned_memory() : std::pmr::new_delete_resource());
    std::generate(memory.begin(), memory.end(), std::mt19937(randomness.seed));
    SerialRun serial(memory);
    Generator generator(randomness, memory.size(), manager.devices().size());
    std::vector<HTask> tasks;
    std::atomic<std::size_t> wrong_posts = 0;

    for (std::size_t i = 0; i < randomness.tasks; ++i) {
        const Step step = generator.next(i);
        serial.apply(step);
        HTask& task = tasks.emplace_back(create(manager, step, memory));
        if (step.waits_for) task.wait_for(tasks[*step.waits_for]);
        if (step.has_post && std::ranges::count(step.y.in(serial.unspecified), 1) == 0) {
            const Words expected = step.y.in(serial.memory);
            task.set_post([&wrong_posts, y = step.y.in(memory), copy = std::vector(expected.begin(), expected.end())] {
                if (!std::ranges::equal(y, copy)) ++wrong_posts;
            });
        }
        task.spawn();
        if (step.is_awaited) task.wait();
        if (!step.then_host_edits) continue;
        manager.wait_all();
        if (std::string difference = serial.compare(memory); !difference.empty()) return difference;
        for (std::size_t word = i % 3; word < memory.size(); word += 3) serial.memory[word] = ++memory[word];
    }

    try {
        manager.wait_all();
    } catch (const std::domain_error&) {
        // Each task's own outcome is compared below.
    }
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        if (outcome_of(tasks[i]) != serial.outcomes[i]) return fmt::format("task {} ended in the wrong way", i);
    }
    if (wrong_posts != 0) return fmt::format("{} posts saw wrong outputs", wrong_posts.load());
    return serial.compare(memory);
}

} // namespace ceria::test

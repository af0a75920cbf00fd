#include "Generator.h"

#include "Arithmetic.h"
#include "Cutter.h"
#include "Dice.h"
#include "Overlaps.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

namespace ceria::model {

namespace {

constexpr std::uint64_t budget_for_long_ranges = 3U << 20U;
constexpr int tags_in_a_thread = 3;
constexpr std::size_t deepest_family = 40;
constexpr Id steps_with_families = 300;

Setup setup_of(std::uint64_t batch, Driver driver) {
    test::Dice dice(~batch);
    Setup setup{.driver = driver};
    setup.cpu_workers = dice.pick({1, 2, 2, 3});
    setup.devices = dice.pick({1, 2});
    // Any eight batches in a row have every choice of the three switches.
    setup.pipeline = (batch & 1U) == 0;
    setup.fuse = (batch & 2U) == 0;
    setup.devices_in_place = (batch & 4U) == 0 ? 0 : 1 + unsigned(dice.below(setup.devices));
    setup.device_memory = batch % 3 == 0 ? dice.pick({1024, 2048, 4096}) : batch % 3 == 1 ? 0 : budget_for_long_ranges;
    setup.check = driver != Driver::core && batch % 5 == 2;
    setup.is_prompt = dice.one_in(4);
    setup.script_seed = unsigned(1 + dice.below(1000));
    return setup;
}

/// A copy whose count an earlier task has been made to write.
struct PlannedCopy {
    Region target;
    Region count;
};

struct Recorded {
    Id first = 0; ///< The step's own id.
    Id last = 0;
    std::optional<Region> counter = {}; ///< If it is meant for loops: the word that it counts down.
    Region flag = {};
};

/// What a body may name.
struct Reach {
    std::vector<Region> readable;
    std::vector<Region> writable;
    std::size_t depth = 0;
    std::size_t thread = 0;
    std::vector<Region> recent = {}; ///< Of `writable`.
    std::vector<Id> handles = {};
    std::vector<Recorded> recordings = {};
    bool is_recording = false;
    std::optional<PlannedCopy> next_copy = {};
    std::optional<Recorded> next_loop = {}; ///< An earlier task has been made to set its counter.
};

class Generator {
public:
    Generator(std::uint64_t seed, const Setup& setup)
        : dice_(seed), program_{setup, {}, {}}, has_families_(seed % 10 == 3),
          stays_on_device_(seed % 5 == 1 && setup.driver != Driver::core),
          is_long_(seed % 50 == 49 && (setup.device_memory == 0 || setup.device_memory == budget_for_long_ranges)),
          deadlines_(seed / 100 % 3 == 1 ? dice_.pick({1, 4}) : 0) {}

    Program program() && {
        program_.max_in_flight = dice_.pick({1, 3, 8, 1000});
        if (is_wide_) keep_tasks_apart();
        if (has_families_) keep_children_plain();
        if (stays_on_device_) keep_to_device();
        if (is_for_core()) {
            has_buffers_ = false;
            tags_ = groups_ = gates_ = stalls_ = new_threads_ = recordings_ = 0;
        }
        if (recordings_ != 0 && loops_ != 0) let_loops_run();
        const std::size_t threads = !is_long_ && !is_for_core() && dice_.one_in(8) ? 2 + dice_.below(2) : 1;
        for (std::size_t thread = 0; thread < threads; ++thread) {
            Reach reach{{}, {}, 0, thread};
            for (std::size_t stores = 1 + dice_.below(3); stores != 0; --stores) add_store(reach, 0);
            const std::size_t most = is_long_ || is_wide_ ? 80 : dice_.one_in(30) ? 400 : 50;
            Body& steps = program_.threads.emplace_back();
            if (stays_on_device_) {
                for (const Region& all : reach.writable) steps.push_back({++last_id_, Prefetch{all, gpu(0)}});
                if (thread == 0) steps.push_back({++last_id_, WaitGroup{}});
            } else if (is_wide_ && !is_for_core()) {
                for (const Region& all : reach.writable) steps.push_back({++last_id_, gate_on(all, reach)});
            }
            std::ranges::move(body(reach, 2 + dice_.below(most)), std::back_inserter(steps));
        }
        return std::move(program_);
    }

private:
    [[nodiscard]] bool is_for_core() const { return program_.setup.driver == Driver::core; }

    /// Few tasks meet and the spawner seldom blocks, so lists grow long, and tasks fuse and crowd the device.
    void keep_tasks_apart() {
        repeats_ = 12;
        cutter_.keep_to_cells();
        for (std::size_t* odds :
             {&hosts_, &posts_, &throws_, &timeouts_, &accesses_, &waits_, &group_waits_, &renewals_})
            *odds *= 6;
    }

    /// Most children then stay with the workers, until one of the rare others has Core take its relatives over.
    void keep_children_plain() {
        hosts_ = dice_.pick({1, 1, 1, 2});
        parents_ = dice_.pick({1, 2, 4});
        has_buffers_ = has_buffers_ && dice_.one_in(3);
        has_priorities_ = false;
        for (std::size_t* odds :
             {&posts_, &throws_, &timeouts_, &edges_, &reductions_, &cancels_, &accesses_, &deadlines_})
            *odds *= 6;
    }

    /// Most tasks are then express, and the rare others meet what those have left.
    void keep_to_device() {
        has_buffers_ = true;
        has_priorities_ = false;
        hosts_ = dice_.pick({8, 30, 0});
        anywhere_ *= 6;
        for (std::size_t* odds : {&posts_, &throws_, &timeouts_, &edges_, &tags_, &gates_, &cancels_, &accesses_,
                                  &natives_, &counts_, &write_throughs_, &renewals_})
            *odds *= 6;
    }

    /// A loop names many words, and a mark on any of them skips it.
    void let_loops_run() {
        for (std::size_t* odds : {&throws_, &cancels_, &counts_, &deadlines_}) *odds *= 3;
    }

    void add_store(Reach& reach, Id maker) {
        const std::size_t most_cells = maker != 0 || is_long_ ? 12 : is_wide_ ? 100 : 24;
        Store store{Home::lent, cutter_.cell() * (2 + dice_.below(most_cells)), dice_.one_in(3), maker};
        if (has_buffers_) store.home = static_cast<Home>(dice_.below(4));
        if (stays_on_device_ && !dice_.one_in(6)) store.home = dice_.pick({Home::allocated, Home::moved});
        const Region all{program_.stores.size(), 0, store.size};
        reach.readable.push_back(all);
        reach.writable.push_back(all);
        program_.stores.push_back(store);
    }

    Task gate_on(const Region& region, const Reach& reach) {
        Task task;
        task.input = emptied(region);
        task.outputs.push_back({region});
        task.group = group(reach, false);
        task.is_gate = true;
        return task;
    }

    Body body(Reach& reach, std::size_t steps) {
        Body made;
        // A replay counts for more than one step, so that programs with replays take no longer.
        for (std::size_t weight = 0; weight < steps; ++weight) {
            const Id id = ++last_id_;
            Action chosen = action(reach, id);
            if (std::holds_alternative<Replay>(chosen)) weight += (last_id_ - id) / 3;
            made.push_back({id, std::move(chosen), reach.depth == 0 && dice_.one_in(new_threads_)});
        }
        return made;
    }

    Action action(Reach& reach, Id id) {
        const bool is_root = reach.depth == 0;
        const auto odds = [&](std::size_t in_root) { return is_root ? in_root : (in_root + 3) / 4; };
        if (dice_.one_in(odds(accesses_))) return access(reach);
        if (keeps_views_ && dice_.one_in(6)) return CloseViews{};
        if (!reach.handles.empty() && dice_.one_in(odds(waits_))) return Wait{dice_.late(reach.handles)};
        if (dice_.one_in(odds(group_waits_))) {
            const std::size_t chosen = group(reach, !is_root);
            const bool by_then = is_root && chosen != 0 && dice_.one_in(3);
            return WaitGroup{chosen, by_then || (chosen != 0 && dice_.one_in(3)), by_then};
        }
        if (!reach.handles.empty() && dice_.one_in(cancels_)) return Cancel{dice_.late(reach.handles), dice_.one_in(2)};
        if (groups_ != 0 && dice_.one_in(4 * cancels_)) return CancelGroup{group(reach, true)};
        if (dice_.one_in(stalls_)) return Stall{};
        if (dice_.one_in(reach.recordings.empty() ? recordings_ : 3 * recordings_)) return record(reach, id);
        if (reach.next_loop && !dice_.one_in(3)) return loop(reach, id);
        if (!reach.recordings.empty() && dice_.one_in(recordings_)) {
            const Recorded chosen = dice_.late(reach.recordings);
            if (chosen.counter && !dice_.one_in(4)) return plan_loop(reach, chosen, id);
            return replay(reach, chosen, id);
        }
        if (!is_root) return task(reach, id);
        if (dice_.one_in(4 * tags_)) return ReleaseTag{tag(reach)};
        if (has_buffers_ && dice_.one_in(prefetches_)) return Prefetch{cutter_.row_of(output(reach)), place()};
        if (has_buffers_ && dice_.one_in(write_throughs_)) {
            WriteThrough step{dice_.one_in(2) ? dice_.among(reach.writable) : cutter_.row_of(output(reach)), {}};
            for (std::size_t places = dice_.below(3); places != 0; --places) step.places.push_back(place());
            return step;
        }
        if (has_buffers_ && dice_.one_in(renewals_)) {
            const std::size_t store = dice_.among(reach.writable).store;
            return Renew{store, has_array(program_.stores[store].home) ? dice_.pick({Home::lent, Home::borrowed})
                                                                       : dice_.pick({Home::allocated, Home::moved})};
        }
        return task(reach, id);
    }

    /// In most recordings the tasks are alike and plain, so that they form bundles.
    RecordTasks record(Reach& reach, Id id) {
        const bool is_plain = !dice_.one_in(4);
        const bool is_on_host = dice_.one_in(4);
        const bool is_for_loop = dice_.one_in(reach.depth == 0 ? loops_ : 10 * loops_);
        const Where where = is_on_host ? CPU_ANY : device();
        const std::size_t usual_group = dice_.one_in(groups_) || reach.thread != 0 ? group(reach, true) : 0;
        const bool is_long_enough_for_host = is_plain && is_on_host && !is_long_ && !is_for_loop && dice_.one_in(2);
        const std::size_t count = 2 + dice_.below(7) + (is_long_enough_for_host ? 16 * program_.setup.cpu_workers : 0);
        const std::size_t place_of_counting = is_for_loop ? dice_.below(count) : count;
        const std::vector<Id> handles = reach.handles;
        Recorded recorded{id};
        RecordTasks step;
        const auto add = [&](Task made) {
            made.tag = made.awaited_tag = std::nullopt;
            made.post = Post::none;
            made.is_gate = made.is_cancelled = made.is_forgotten = false;
            if (is_plain && !dice_.one_in(is_long_enough_for_host ? 200 : 12)) make_plain(made, where, usual_group);
            if (is_for_loop && !dice_.one_in(15)) make_fit_for_loop(made, id, usual_group);
            // Only the first thread waits for the tasks that have no group.
            if (made.group == 0 && reach.thread != 0) made.group = usual_group;
            if (!may_be_refused(made)) step.tasks.push_back({last_id_, std::move(made)});
        };
        reach.is_recording = true;
        for (std::size_t place = 0; place < count; ++place) {
            if (place != place_of_counting) {
                add(task(reach, ++last_id_));
                continue;
            }
            for (Task& made : counting_tasks(reach, recorded)) {
                ++last_id_;
                add(std::move(made));
            }
        }
        reach.is_recording = false;
        reach.handles = handles;
        recorded.last = last_id_;
        // A word of any output serves as a flag too. It is seldom 0.
        if (is_for_loop && !step.tasks.empty() && dice_.one_in(3)) {
            const auto& outputs = std::get<Task>(step.tasks[dice_.below(step.tasks.size())].action).outputs;
            if (!outputs.empty() && outputs.back().region.size() != 0) recorded.flag = word_of(outputs.back().region);
        }
        reach.recordings.push_back(recorded);
        return step;
    }

    /// One counts a word down. That is the flag, unless a second task overwrites another word with a multiple of it.
    std::vector<Task> counting_tasks(Reach& reach, Recorded& recorded) {
        const Region counter = word_of(dice_.among(reach.writable));
        recorded.counter = recorded.flag = counter;
        std::vector tasks{task_on_word(reach, {counter, Mode::add}, salt_to_count_down)};
        if (dice_.one_in(2)) {
            recorded.flag = word_of(dice_.among(reach.writable));
            tasks.push_back(task_on_word(reach, {recorded.flag, Mode::fill}, 0));
            tasks.back().input = counter;
        }
        // If the loop goes on past 0, this copy fails in a late round.
        if (dice_.one_in(3)) reach.next_copy = {output(reach), counter};
        return tasks;
    }

    static void make_fit_for_loop(Task& task, Id recording, std::size_t group) {
        task.group = group;
        if (task.where.kind == Where::Kind::cpu) task.where = CPU_ANY;
        if (task.awaited < recording) task.awaited.reset();
    }

    Replay replay(Reach& reach, const Recorded& recorded, Id id) {
        last_id_ += recorded.last - recorded.first;
        reach.handles.push_back(id);
        return {recorded.first, std::nullopt, {}};
    }

    /// The task that sets the counter of the next loop.
    Task plan_loop(Reach& reach, const Recorded& recorded, Id id) {
        reach.next_loop = recorded;
        reach.handles.push_back(id);
        Task task = task_on_word(reach, {*recorded.counter, Mode::fill}, salt_to_fill_with(Word(dice_.below(5))));
        task.group = group(reach, false);
        return task;
    }

    /// A few loops have a flag that no member writes, and must be refused.
    Replay loop(Reach& reach, Id id) {
        const Recorded recorded = *std::exchange(reach.next_loop, std::nullopt);
        Replay step = replay(reach, recorded, id);
        step.loop = Loop{dice_.one_in(20) ? word_of(dice_.among(reach.readable)) : recorded.flag,
                         dice_.pick<std::uint64_t>({0, 1, 2, 3, 6, 6, 6}),
                         {}};
        return step;
    }

    void make_plain(Task& task, Where where, std::size_t group) {
        if (task.code != Code::sync && task.code != Code::copy)
            task.code = where == CPU_ANY ? Code::function : dice_.one_in(4) ? any_kernel() : usual_kernel_;
        task.throws = task.throws && task.code == Code::function;
        task.where = where;
        task.group = group;
        task.priority = 0;
        task.awaited.reset();
        task.has_timeout = false;
        task.deadline = Deadline::none;
    }

    [[nodiscard]] bool may_be_refused(const Task& task) const {
        std::size_t bytes = 0;
        for (const Use& use : task.uses()) bytes += use.region.size() * sizeof(Word);
        const std::uint64_t budget = program_.setup.device_memory;
        return is_ambiguous(task) || has_clash(task) || (budget != 0 && bytes > budget);
    }

    Access access(Reach& reach) {
        const bool writes = dice_.one_in(2);
        const Region region = dice_.one_in(8) ? dice_.among(reach.writable) : writes ? output(reach) : input(reach);
        return {cutter_.row_of(region), writes, keeps_views_ && dice_.one_in(2), dice_.one_in(3)};
    }

    Task task(Reach& reach, Id id) {
        const bool is_root = reach.depth == 0;
        Task task;
        task.group = dice_.one_in(groups_) || (is_root && reach.thread != 0) ? group(reach, true) : 0;
        if (!reach.handles.empty() && dice_.one_in(edges_)) task.awaited = dice_.late(reach.handles);
        if (is_root && dice_.one_in(tags_)) task.tag = tag(reach);
        if (is_root && dice_.one_in(2 * tags_)) task.awaited_tag = tag(reach);
        if (has_priorities_) task.priority = int(dice_.below(5)) - 2;
        if (dice_.one_in(posts_)) task.post = dice_.pick({Post::looks, Post::edits, Post::takes_error});
        // What a post spawns has no id, so it must not be cancelled with its group.
        if (is_root && cancels_ == 0 && dice_.one_in(2 * posts_)) task.post = Post::spawns;
        task.has_timeout = dice_.one_in(timeouts_);
        if (dice_.one_in(deadlines_)) task.deadline = dice_.one_in(12) ? Deadline::past : Deadline::far_off;
        task.is_cancelled = dice_.one_in(8 * cancels_);
        if (dice_.one_in(2 * throws_)) task.post = Post::throws;

        if (dice_.one_in(3 * tags_)) {
            task.code = Code::sync;
        } else if (reach.next_copy ? !dice_.one_in(3) : dice_.one_in(copies_)) {
            choose_copy(task, reach);
        } else if (!reach.next_copy && dice_.one_in(counts_)) {
            choose_code(task, reach);
            plan_copy(task, reach);
        } else {
            choose_code(task, reach);
            const bool is_parent = task.code == Code::function && may_have_children(reach) && dice_.one_in(parents_);
            choose_arguments(task, reach, is_parent);
            if (is_parent) choose_children(task, reach, id);
        }
        // Only its handle tells where a commuting task that failed was in the order.
        task.is_forgotten =
            is_root && task.group == 0 && task.body.empty() && !task.commutes() && dice_.one_in(forgotten_);
        if (!task.is_forgotten) reach.handles.push_back(id);
        return task;
    }

    [[nodiscard]] bool may_have_children(const Reach& reach) const {
        if (reach.is_recording) return false;
        return has_families_ ? reach.depth < deepest_family && last_id_ < steps_with_families : reach.depth < 2;
    }

    void choose_code(Task& task, const Reach& reach) {
        const bool has_natives = program_.setup.driver == Driver::devices;
        task.throws = dice_.one_in(throws_);
        task.is_gate = dice_.one_in(gates_);
        task.items = dice_.one_in(40) ? 0 : dice_.one_in(10) ? 1 : 8;
        const bool is_on_host = task.is_gate || dice_.one_in(hosts_);
        if (task.is_gate || (is_on_host && dice_.one_in(2))) {
            task.code = task.is_gate || !dice_.one_in(3) ? Code::function : Code::blocks;
        } else if (!is_on_host && has_natives && dice_.one_in(natives_)) {
            task.code = Code::native;
        } else if (task.throws) {
            task.code = dice_.pick({Code::function, Code::blocks});
        } else if (is_on_host) {
            task.code = dice_.pick({Code::kernel_or_function, Code::kernel_or_blocks});
        } else {
            task.code = dice_.one_in(4) ? any_kernel() : usual_kernel_;
        }

        if (has_families_ && is_on_host && !dice_.one_in(20)) {
            task.code = Code::function;
            task.where = dice_.pick({CPU_ANY, ANY});
        } else if (!is_on_host && task.code >= Code::kernel) {
            task.where = dice_.one_in(anywhere_) ? ANY : device();
        } else if (reach.depth == 0 && dice_.one_in(6)) {
            task.where = cpu(std::int32_t(dice_.below(program_.setup.cpu_workers)));
        } else {
            task.where = dice_.pick({CPU_ANY, CPU_ANY, CPU_ANY, ANY, IO_ANY});
        }
    }

    /// A few copies have ends of unequal size, and must be refused.
    void choose_copy(Task& task, Reach& reach) {
        task.code = Code::copy;
        task.where = dice_.one_in(hosts_) ? CPU_ANY : dice_.one_in(anywhere_) ? ANY : device();
        const std::optional<PlannedCopy> planned = std::exchange(reach.next_copy, std::nullopt);
        if (planned) task.count = planned->count;
        Region target = planned ? planned->target : output(reach);
        task.input = cutter_.restyled(dice_.one_in(30) ? input(reach) : cutter_.as_large_as(target, reach.readable));
        if (reach.depth == 0 && dice_.one_in(2)) std::swap(target, task.input);
        if (dice_.one_in(40)) target.cols = task.input.cols = 0;
        task.outputs.push_back({cutter_.restyled(target), Mode::fill});
    }

    /// The task writes the count of the next copy. A few counts are too large or negative.
    void plan_copy(Task& task, Reach& reach) {
        const Region target = output(reach);
        const auto size = Word(target.size());
        const Word count = dice_.one_in(12)  ? dice_.pick({size + 1, ~Word{0}})
                           : dice_.one_in(4) ? dice_.pick({Word{0}, size})
                                             : Word(dice_.below(size + 1));
        reach.next_copy = {target, word_of(dice_.among(reach.writable))};
        work_on_word(task, {reach.next_copy->count, Mode::fill}, salt_to_fill_with(count));
    }

    Task task_on_word(const Reach& reach, const Output& word, Word salt) {
        Task task;
        choose_code(task, reach);
        work_on_word(task, word, salt);
        return task;
    }

    static void work_on_word(Task& task, const Output& word, Word salt) {
        task.input = emptied(word.region);
        task.outputs = {word};
        task.own_salt = salt;
        task.items = 1;
    }

    Region word_of(const Region& region) { return {region.store, region.at(dice_.below(region.size())), 1}; }

    /// A few tasks keep arguments that clash, and must be refused.
    void choose_arguments(Task& task, Reach& reach, bool is_parent) {
        const auto add_output = [&](const Region& region) {
            Mode mode = static_cast<Mode>(dice_.below(3));
            if (!is_parent && dice_.one_in(reductions_)) mode = dice_.one_in(3) ? any_reduction() : usual_reduction_;
            if (!is_parent && task.post != Post::edits && dice_.one_in(commutes_)) mode = Mode::add;
            // No reduction can be pitched.
            task.outputs.push_back({reduces(mode) ? region : cutter_.restyled(region), mode});
        };
        // One work item cannot race, whatever its arguments share.
        const auto needs_change = [&] {
            if (overlaps_ != 0 && is_ambiguous(task) && dice_.one_in(2)) task.items = 1;
            return is_ambiguous(task) || (has_clash(task) && !dice_.one_in(20));
        };
        const Region first = output(reach);
        add_output(first);
        if (dice_.one_in(30)) task.outputs.front().region.cols = 0;
        task.input = cutter_.restyled(dice_.one_in(overlaps_) ? cutter_.near(first, reach.readable) : input(reach));
        if (needs_change()) task.input = task.outputs.front().region;
        if (needs_change()) task.input = emptied(task.input);
        if (task.code != Code::native && dice_.one_in(second_outputs_)) {
            add_output(dice_.one_in(2 * overlaps_) ? cutter_.near(first, reach.writable) : output(reach));
            if (needs_change()) task.outputs.pop_back();
        }
        if (task.code != Code::native && task.outputs.size() == 1 && dice_.one_in(scratches_))
            task.scratch = dice_.one_in(20) ? 0 : Word(1 + dice_.below(2 * cutter_.cell()));
        if (const Region region = dice_.one_in(2 * overlaps_) ? first : dice_.among(reach.readable); dice_.one_in(10)) {
            task.salt = word_of(region);
            if (needs_change()) task.salt.reset();
        }
    }

    void choose_children(Task& task, const Reach& reach, Id id) {
        Reach inner{{}, {}, reach.depth + 1, reach.thread};
        if (task.input.size() != 0) inner.readable.push_back(task.input);
        for (const Output& output : task.outputs) {
            if (output.region.size() == 0) continue;
            inner.readable.push_back(output.region);
            inner.writable.push_back(output.region);
        }
        if (inner.writable.empty() || dice_.one_in(3)) add_store(inner, id);
        task.lends_addresses = dice_.one_in(3);
        const std::size_t most = !has_families_ ? 6 : dice_.one_in(15) ? 80 : 3;
        task.body = body(inner, 1 + dice_.below(most));
    }

    Region input(Reach& reach) {
        return !is_wide_ && dice_.one_in(2) ? output(reach) : cutter_.part_of(dice_.among(reach.readable));
    }

    Region output(Reach& reach) {
        if (!reach.recent.empty() && dice_.one_in(repeats_)) return dice_.late(reach.recent);
        return reach.recent.emplace_back(cutter_.part_of(dice_.among(reach.writable)));
    }

    static Region emptied(Region region) {
        region.cols = 0;
        return region;
    }

    std::size_t group(const Reach& reach, bool is_real) {
        const bool may_be_none = !is_real && reach.thread == 0 && (groups_ == 0 || dice_.one_in(2));
        return may_be_none ? 0 : 1 + dice_.below(group_count - 1);
    }

    int tag(const Reach& reach) { return int(reach.thread * tags_in_a_thread + dice_.below(tags_in_a_thread)); }
    Where device() {
        if (stays_on_device_ && !dice_.one_in(15)) return gpu(0);
        return dice_.one_in(4) ? GPU_ANY : gpu(std::int32_t(dice_.below(program_.setup.devices)));
    }
    Where place() { return dice_.one_in(3) ? HOST : device(); }
    Code any_kernel() { return dice_.pick({Code::kernel, Code::kernel_or_function, Code::kernel_or_blocks}); }
    Mode any_reduction() { return dice_.pick({Mode::sum, Mode::sum, Mode::min, Mode::max, Mode::compose}); }

    test::Dice dice_;
    Program program_;
    Id last_id_ = 0;

    bool has_families_;     ///< Its tasks have deep and wide families of children.
    bool stays_on_device_;  ///< Its Buffers start on one device, and most of its tasks run there.
    bool is_long_;          ///< Its ranges are long enough to be copied in pieces, and from pinned memory.
    std::size_t deadlines_; ///< The odds against a task having one.
    bool is_wide_ = !is_long_ && dice_.one_in(4);
    Cutter cutter_{dice_, is_long_};
    bool has_buffers_ = !dice_.one_in(3);
    bool keeps_views_ = has_buffers_ && dice_.one_in(4);
    bool has_priorities_ = dice_.one_in(4);
    Code usual_kernel_ = any_kernel();
    Mode usual_reduction_ = any_reduction();

    // Each is the odds against one choice.
    std::size_t hosts_ = dice_.pick({1, 2, 3, 5, 12, 0});
    std::size_t anywhere_ = dice_.pick({1, 2, 5, 0});
    std::size_t repeats_ = dice_.pick({2, 3, 8});
    std::size_t overlaps_ = dice_.odds(2);
    std::size_t reductions_ = dice_.odds(1);
    std::size_t second_outputs_ = dice_.odds(2);
    std::size_t scratches_ = dice_.odds(2);
    std::size_t copies_ = dice_.odds(3);
    std::size_t counts_ = copies_ == 0 ? 0 : dice_.odds(3);
    std::size_t commutes_ = dice_.pick({0, 0, 0, 0, 1, 2, 4});
    std::size_t recordings_ = dice_.one_in(3) ? dice_.pick({3, 5, 10}) : 0;
    std::size_t loops_ = dice_.pick({0, 1, 1, 2});
    std::size_t natives_ = dice_.odds(2);
    std::size_t parents_ = dice_.odds(1);
    std::size_t throws_ = dice_.odds(12);
    std::size_t cancels_ = dice_.one_in(2) ? 0 : dice_.odds(4);
    std::size_t timeouts_ = dice_.one_in(2) ? 0 : dice_.odds(4);
    std::size_t posts_ = dice_.odds(4);
    std::size_t edges_ = dice_.odds(5);
    std::size_t tags_ = dice_.odds(3);
    std::size_t groups_ = dice_.odds(1);
    std::size_t gates_ = dice_.odds(cancels_ == 0 ? 8 : 2);
    std::size_t stalls_ = dice_.odds(10);
    std::size_t forgotten_ = dice_.odds(1);
    std::size_t new_threads_ = dice_.odds(15);
    std::size_t accesses_ = dice_.odds(5);
    std::size_t waits_ = dice_.odds(8);
    std::size_t group_waits_ = dice_.odds(12);
    std::size_t prefetches_ = dice_.odds(5);
    std::size_t write_throughs_ = dice_.odds(8);
    std::size_t renewals_ = dice_.odds(12);
};

} // namespace

Program generate(std::uint64_t seed, Driver driver) {
    return Generator(seed, setup_of(seed / batch_size, driver)).program();
}

} // namespace ceria::model

#include "Interpreter.h"

#include "Arithmetic.h"
#include "Commuting.h"
#include "Edges.h"
#include "Effects.h"
#include "Errors.h"
#include "Loops.h"
#include "Overlaps.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <utility>

namespace ceria::model {

namespace {

using enum Fault::Kind;

struct Difference : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Interprets one body: a thread's, or a parent's.
class Scope {
public:
    Scope(World& world, Id parent, bool is_parent_cancelled, bool is_overlooked = false)
        : world_(world), parent_(parent), is_parent_cancelled_(is_parent_cancelled), errors_(world, is_overlooked) {}

    void run(const Body& body) {
        const auto may_change_places = [this](const Step& step) {
            const auto* task = std::get_if<Task>(&step.action);
            return task != nullptr && task->commutes() && !world_.trace[step.id].has_edge && !task->tag &&
                   !task->awaited_tag && (task->recorded_as != 0 || (parent_ == 0 && !world_.program.setup.check));
        };
        // The runner ends a row after a post that takes the error, since that may lift marks for the next task.
        const auto ends_row = [](const Step& step) { return std::get<Task>(step.action).post == Post::takes_error; };
        for (auto first = body.begin(); first != body.end();) {
            auto end = std::find_if_not(first, body.end(), may_change_places);
            if (const auto last = std::find_if(first, end, ends_row); last != end) end = last + 1;
            end = std::max(first + 1, end);
            row_ = end - first > 1 ? first->id : 0;
            for (const Step* step : order_of_row({first, end}, world_.trace)) run(*step);
            first = end;
        }
    }

private:
    struct View {
        Region region;
        bool writes;
    };

    void run(const Step& step) {
        id_ = step.id;
        errors_.learn_ends(record().seen_done);
        if (record().was_taken) {
            std::visit([this](const auto& action) { take(action); }, step.action);
        } else {
            require(!std::holds_alternative<Task>(step.action), "its parent should have run, but did not");
        }
    }

    void take(const Task& task) {
        if (is_refused(task)) return;
        const Obstacles obstacles = obstacles_to(task);
        Faults unrun = errors_.causes_of(obstacles);
        if (may_not_fit(world_.program.setup, task)) unrun.push_back({out_of_memory, id_});
        const Truth unsuited = std::max(is_unsuited(world_.program.setup, task), has_bad_count(world_, task));
        if (unsuited != Truth::no) unrun.push_back({argument, id_});
        if (may_be_cancelled()) unrun.push_back({cancelled, id_});
        const bool is_late = task.deadline == Deadline::past;
        if (is_late) unrun.push_back({late, id_});
        if (has_certain(obstacles) || unsuited == Truth::yes || is_late ||
            record().cancelling == Cancelling::before_spawn)
            expect("its error", record().error, unrun);
        const auto is_limited = [this](Id id) {
            return world_.endings[id].task != nullptr && world_.endings[id].task->group == limited_group;
        };

        Ending& ending = world_.endings[id_];
        const bool has_children =
            std::ranges::any_of(task.body, [&](const Step& step) { return world_.trace[step.id].was_taken; });
        const bool runs = has_children || std::ranges::find(unrun, record().error) == unrun.end();
        const std::set<Id> before = trail_before(task);
        ending = {&task, runs ? execute(task) : record().error, runs, errors_.spawned().size(), row_};
        const bool leaves_outputs = ending.error.is_skipped || ending.error.kind == cancelled ||
                                    ending.error.kind == late || (task.count && ending.error.kind == argument);
        if (ending.error && (runs || !leaves_outputs)) spoil(task);
        run_post(task, ending);
        expect("its error", record().error, {ending.error});
        for (std::size_t i = 0; runs && !task.body.empty() && i < task.outputs.size(); ++i)
            std::ranges::copy(errors_.causes_of(marks_on(task.outputs[i].region, 0)),
                              std::back_inserter(ending.inner_causes));
        ending.trail = before;
        for_each_step(task.body, [&](const Step& step) { ending.trail.insert(step.id); });
        if (ending.error) fail(ending, obstacles);
        if (ending.error || task.post == Post::takes_error) ending.trail.insert(id_);

        require(std::size_t(std::ranges::count_if(record().unfinished, is_limited)) <= world_.program.max_in_flight,
                "its group had too many tasks in flight");
        if (row_ != 0) errors_.may_show(ending.trail);
        if (task.tag) tags_[*task.tag] = id_;
        errors_.add_task(id_);
        unreported_.at(task.group).push_back(id_);
    }

    void fail(Ending& ending, const Obstacles& obstacles) {
        for_each_output(*ending.task, [this](Cell& cell) { cell = {cell.value, cell.is_known, id_}; });
        std::optional<Id> quoted;
        for (const auto& [id, holds] : ending.has_run ? Obstacles() : obstacles) {
            const Id its_cause = errors_.knowledge().cause_of(id);
            if (errors_.is_quoted(id, ending.error)) quoted = std::min(quoted.value_or(its_cause), its_cause);
        }
        const Id cause = quoted.value_or(id_);
        for (const auto& [id, holds] : obstacles) {
            if (errors_.knowledge().cause_of(id) == cause) ending.skipped_after.emplace(id, holds);
        }
        errors_.knowledge().add_failure(id_, cause, cause == id_ && ending.error.kind == cancelled);
    }

    /// What the end of a use of the region shows.
    [[nodiscard]] std::set<Id> trail_before(const Region& region, bool writes, const Ending* user = nullptr) const {
        return model::trail_before(world_, errors_.spawned(), region, writes, user);
    }

    [[nodiscard]] std::set<Id> trail_before(const Task& task) const {
        const Ending user{.task = &task, .error = {}, .row = row_};
        std::set<Id> trail = errors_.trail_of(awaited_by(task));
        for (const Use& use : task.uses()) trail.merge(trail_before(use.region, use.writes, &user));
        return trail;
    }

    [[nodiscard]] std::vector<Id> awaited_by(const Task& task) const {
        std::vector<Id> awaited = world_.tasks_of(task.awaited.value_or(0));
        if (task.awaited_tag) awaited.push_back(tags_.at(*task.awaited_tag));
        return awaited;
    }

    bool is_refused(const Task& task) {
        Faults permitted;
        if (has_clash(task)) permitted.push_back({argument, id_});
        const auto blocks = [&](const View& view) { return task.conflicts_with(view.region, view.writes); };
        if (std::ranges::any_of(views_, blocks) || (task.awaited_tag && !tags_.contains(*task.awaited_tag)))
            permitted.push_back({usage});
        if (permitted.empty()) permitted.emplace_back();
        // Once the devices are open, `spawn` can tell.
        if (may_not_fit(world_.program.setup, task)) permitted.push_back({out_of_memory, id_});
        expect("its spawn", record().thrown, permitted);
        return bool(record().thrown);
    }

    Obstacles obstacles_to(const Task& task) {
        Obstacles obstacles;
        for (const Use& use : task.uses()) {
            for (const auto& [id, holds] : use.reads ? marks_on(use.region, task.group) : Obstacles())
                obstacles[id] = std::max(obstacles[id], holds);
        }
        for (const Id awaited : awaited_by(task)) {
            if (world_.endings[awaited].error) obstacles[awaited] = Truth::yes;
        }
        return obstacles;
    }

    [[nodiscard]] bool may_be_cancelled() const {
        return is_parent_cancelled_ || record().cancelling != Cancelling::never;
    }

    Fault execute(const Task& task) {
        if (task.code == Code::sync || task.items == 0) return {};
        compute(world_, task, id_);
        const Fault of_children = task.body.empty() ? Fault{} : run_children(task);
        return task.throws ? Fault{planned, id_} : of_children;
    }

    Fault run_children(const Task& task) {
        Scope children(world_, id_, may_be_cancelled());
        // Children borrow the parent's words afresh.
        std::map<Cell*, Cell> outer;
        for (const Use& use : task.uses()) {
            for (std::size_t i = 0; i < use.region.size(); ++i) {
                Cell& cell = world_.cell(use.region, i);
                outer.emplace(&cell, cell);
                cell.mark = 0;
            }
        }
        children.run(task.body);
        children.errors_.run_posts(children.errors_.trail_of(children.errors_.spawned()));
        errors_.knowledge().inherit(children.errors_.knowledge());
        for (const auto& [cell, before] : outer) {
            const Truth passes = cell->mark == 0 ? Truth::no : errors_.knowledge().holds(cell->mark, 0);
            cell->is_mark_certain =
                passes == Truth::no ? before.is_mark_certain : cell->is_mark_certain && passes == Truth::yes;
            if (passes == Truth::no) cell->mark = before.mark;
        }

        const Faults permitted = children.errors_.first_causes(children.errors_.spawned());
        const Fault& outcome = record().posts != 0 ? record().error_in_post : record().error;
        Fault first = std::ranges::find(permitted, outcome) != permitted.end() ? outcome : permitted.back();
        // The end of a group of its own does not throw, so there the parent has to stand for its cancelled children.
        Fault own{cancelled, id_};
        if ((!first || first.kind == cancelled) && may_be_cancelled() && record().error == own) return own;
        if (first.kind != cancelled) return first;
        // Children that it cancelled itself fail it only if it is cancelled too, before it ends.
        bool has_cancelled = false;
        for_each_step(task.body, [&](const Step& step) {
            has_cancelled |= world_.trace[step.id].cancelling != Cancelling::never;
        });
        return may_be_cancelled() && (!has_cancelled || record().error == first) ? first : Fault{};
    }

    void run_post(const Task& task, Ending& ending) {
        const bool runs = task.post == Post::takes_error || (task.post != Post::none && !ending.error);
        if (record().posts != (runs ? 1 : 0)) {
            throw Difference(fmt::format("#{}: its post ran {} times, and it ended with {}", id_, record().posts,
                                         to_string(record().error)));
        }
        if (!runs) return;
        expect("the error that its post got", record().error_in_post, {ending.error});

        Obstacles marks;
        std::vector<Region> outputs;
        for (const Output& output : task.outputs) marks.merge(marks_on(outputs.emplace_back(output.region), 0));
        // A view may have refused to show marked words. In a row, it is open which of the others have added theirs.
        if (row_ == 0 && (record().words || (!ending.error && marks.empty()))) compare(outputs);
        for (const Region& output : outputs) {
            if (task.post == Post::edits && world_.stores[output.store].home == Home::lent) edit(output);
        }
        if (task.post != Post::throws) return;
        ending.error = {planned, id_};
        spoil(task);
    }

    void take(const Access& access) {
        const bool is_view = record().is_view;
        const bool is_refused = is_view && is_viewed(access.region, access.writes);
        Lesson lesson;
        if (is_view && !is_refused) lesson.ended = trail_before(access.region, access.writes);
        const Obstacles marks = is_view && !access.writes ? marks_on(access.region, 0) : Obstacles();
        Faults permitted = errors_.causes_of(marks);
        if (!has_certain(marks)) permitted.emplace_back();
        expect("its view", record().thrown, is_refused ? Faults{{usage}} : permitted);
        for (const auto& [id, holds] : marks) {
            if (lesson.cause == 0 && errors_.is_quoted(id, record().thrown))
                lesson.cause = errors_.knowledge().cause_of(id);
        }
        errors_.learn(lesson);
        if (record().thrown) return;
        compare({access.region});
        if (access.writes) edit(access.region);
        for (std::size_t i = 0; is_view && access.writes && i < access.region.size(); ++i)
            world_.cell(access.region, i).mark = 0;
        if (is_view && access.keeps_view) views_.push_back({access.region, access.writes});
    }

    void take(const CloseViews& /*step*/) {
        std::vector<Region> regions;
        for (const View& view : views_) regions.push_back(view.region);
        compare(regions);
        for (const View& view : std::exchange(views_, {})) {
            if (view.writes) edit(view.region);
        }
    }

    void take(const Prefetch& prefetch) {
        expect("the call", record().thrown, is_viewed(prefetch.region, false) ? Faults{{}, {usage}} : Faults{{}});
    }

    void take(const WriteThrough& /*step*/) { expect("the call", record().thrown, {{}}); }
    void take(const Stall& /*step*/) {}

    void take(const Renew& renew) {
        expect("the call", record().thrown, {{}});
        std::erase_if(views_, [&](const View& view) { return view.region.store == renew.store; });
        Memory& memory = world_.stores[renew.store];
        const Region all{renew.store, 0, memory.cells.size()};
        // A lent array is refilled by a task, which is waited for.
        if (memory.home == Home::lent) errors_.learn({trail_before(all, true)});
        memory.renewed_at = id_;
        if (memory.home != Home::borrowed) return world_.make(renew.store, renew.home);
        compare({all});
        edit(all);
        for (Cell& cell : memory.cells) cell.mark = 0;
        memory.home = renew.home;
    }

    void take(const RecordTasks& /*step*/) { expect("the call", record().thrown, {{}}); }

    void take(const Replay& replay) {
        expect("the replay", record().thrown,
               replay.loop ? refusals_of(replay, world_.trace, parent_ != 0) : Faults{{}});
        if (record().thrown) return;
        const Id id = id_;
        const auto count_before = std::ssize(errors_.spawned());
        replay.loop ? run_loop(*replay.loop, replay.members) : run(replay.members);
        world_.members[id] = {errors_.spawned().begin() + count_before, errors_.spawned().end()};
        // A bundle starts and ends as one, and names the gaps of its tiles too. A loop joins ranges that overlap.
        errors_.may_show(errors_.trail_of(world_.members[id]));
        for (const Step& member : replay.members) {
            for (const Use& use : std::get<Task>(member.action).uses()) {
                const Region all{use.region.store, 0, world_.stores[use.region.store].cells.size()};
                if (replay.loop || use.region.has_gaps()) errors_.may_show(trail_before(all, true));
            }
        }
    }

    /// The loop is a task too, which ends after the members of its last round. Its own error can only be `Skipped`.
    void run_loop(const Loop& loop, const Body& members) {
        const Obstacles obstacles = obstacles_to(loop.whole);
        Faults permitted = errors_.causes_of(obstacles);
        if (!has_certain(obstacles)) permitted.emplace_back();
        expect("its error", record().error, permitted);
        require(record().rounds <= (record().error ? 0 : loop.most), "it ran too many rounds");
        if (!record().error) run_rounds(loop, members);

        row_ = 0;
        Ending& ending = world_.endings[id_];
        ending = {&loop.whole, record().error, false, errors_.spawned().size()};
        ending.trail = trail_before(loop.whole);
        if (ending.error) {
            fail(ending, obstacles);
            ending.trail.insert(id_);
        }
        errors_.add_task(id_);
        unreported_.at(loop.whole.group).push_back(id_);
    }

    /// A cancel may end it in any round, so this takes their number from the trace, and checks it against the flag.
    void run_rounds(const Loop& loop, const Body& members) {
        const Id id = id_;
        const std::uint64_t rounds = record().rounds;
        for (std::uint64_t round = 1; round <= rounds; ++round) {
            require(goes_on(world_, loop) != Truth::no, fmt::format("round {} began though the flag was 0", round));
            if (round == rounds) {
                run(members);
            } else if (const std::optional<Id> member = compute_round(world_, members)) {
                require(false, fmt::format("it went on after round {}, in which #{} had to fail", round, *member));
            }
        }
        id_ = id;
        const auto has_failed = [this](const Step& member) { return bool(world_.endings[member.id].error); };
        require(rounds == loop.most || goes_on(world_, loop) != Truth::yes || std::ranges::any_of(members, has_failed),
                fmt::format("it ended after {} rounds though the flag was not 0", rounds));
    }

    void take(const Wait& wait) {
        const std::vector<Id> tasks = world_.tasks_of(wait.task);
        expect("the wait", record().thrown, {errors_.first_error(tasks)});
        require_ended([&](Id other) {
            return std::ranges::any_of(tasks, [&](Id id) { return id == other || follows(world_, id, other, true); });
        });
        const std::set<Id> ended = errors_.trail_of(tasks);
        errors_.run_posts(ended);
        for (const Id id : tasks) {
            if (world_.endings[id].error) errors_.throw_error(id, Truth::yes);
        }
        errors_.learn({ended});
    }

    /// Of a replay that had not ended, it is not known which member had not.
    template <class IsCovered>
    void require_ended(const IsCovered& is_covered) const {
        for (const Id id : record().unfinished)
            require(!std::ranges::all_of(world_.tasks_of(id), is_covered), fmt::format("#{} had not ended", id));
    }

    void take(const WaitGroup& wait) {
        std::vector<Id> failures = std::exchange(unreported_.at(wait.group), {});
        const std::set<Id> ended = errors_.trail_of(wait.group == 0 ? errors_.spawned() : failures);
        errors_.run_posts(ended);
        require_ended([&](Id id) { return wait.group == 0 || world_.endings[id].task->group == wait.group; });
        require(record().unfinished_from_posts == 0, "a task that a post spawned had not ended");
        Faults permitted = errors_.first_causes(failures);
        for (Fault& first : permitted) first = wait.ends && !wait.by_then && first.kind == cancelled ? Fault{} : first;
        expect("the wait", record().thrown, permitted);
        std::erase_if(failures, [this](Id id) { return !world_.endings[id].error; });
        // As `id_of_failed` has them. The only replay that can fail as a whole is a loop.
        std::vector<Id> named = failures;
        for (Id& id : named) id = world_.members.contains(id) ? 0 : world_.endings[id].task->name(id);
        require(wait.ends || record().failures == named,
                fmt::format("failures() lists [{}] and not [{}]", fmt::join(record().failures, " "),
                            fmt::join(named, " ")));
        for (const Id id : failures) {
            const Truth is_seen = world_.endings[id].is_seen;
            if (is_seen != Truth::yes) errors_.throw_error(id, is_seen == Truth::no ? Truth::yes : Truth::maybe);
        }
        errors_.learn({ended});
        errors_.knowledge().release_marks_of(wait.group);
    }

    void take(const Cancel& cancel) {
        for (const Id id : world_.tasks_of(cancel.task)) require_stopped(id);
    }

    void take(const CancelGroup& cancel) {
        for (const Id id : unreported_.at(cancel.group)) require_stopped(id);
    }

    /// A task cannot have started while a function before it stands still.
    void require_stopped(Id id) const {
        expect("the call", record().thrown, {{}});
        for (const Id gate : record().gates) {
            const bool stood_still = world_.endings[gate].has_run && world_.endings[gate].task->items != 0;
            require(!stood_still || !follows(world_, id, gate, false) || !world_.endings[id].has_run,
                    fmt::format("#{} ran, though it was cancelled before #{} had ended", id, gate));
        }
    }

    void take(const ReleaseTag& release) {
        expect("the call", record().thrown, {tags_.erase(release.tag) == 0 ? Fault{usage} : Fault{}});
    }

    /// For a task of that group. To children, all that they have from their parent is lent.
    Obstacles marks_on(const Region& region, std::size_t group) {
        const bool is_lent =
            world_.stores[region.store].home == Home::lent || world_.program.stores[region.store].maker != parent_;
        Obstacles marks;
        for (std::size_t i = 0; i < region.size(); ++i) {
            const Cell& cell = world_.cell(region, i);
            if (cell.mark == 0) continue;
            const Truth holds = std::min(is_lent ? errors_.knowledge().holds(cell.mark, group) : Truth::yes,
                                         cell.is_mark_certain ? Truth::yes : Truth::maybe);
            if (holds != Truth::no) marks[cell.mark] = std::max(marks[cell.mark], holds);
        }
        return marks;
    }

    [[nodiscard]] bool is_viewed(const Region& region, bool writes) const {
        return std::ranges::any_of(
            views_, [&](const View& view) { return (writes || view.writes) && view.region.overlaps(region); });
    }

    template <class Visit>
    void for_each_output(const Task& task, Visit visit) {
        for (const Output& output : task.outputs) {
            for (std::size_t i = 0; i < output.region.size(); ++i) visit(world_.cell(output.region, i));
        }
    }

    void spoil(const Task& task) {
        for_each_output(task, [](Cell& cell) { cell.is_known = false; });
    }

    void edit(const Region& region) {
        for (std::size_t i = 0; i < region.size(); ++i) {
            if (Word& value = world_.cell(region, i).value; is_edited(i)) value = edited(value, id_);
        }
    }

    /// The record holds the words of these regions, one after the other.
    void compare(const std::vector<Region>& regions) {
        require(record().words.has_value(), "it could not read its words");
        std::size_t next = 0;
        for (const Region& region : regions) {
            for (std::size_t i = 0; i < region.size(); ++i) {
                const Word seen = record().words->at(next++);
                const Cell& cell = world_.cell(region, i);
                if (!cell.is_known || seen == cell.value) continue;
                throw Difference(fmt::format("#{}: s{}[{}] is {:#x} and not {:#x}", id_, region.store, region.at(i),
                                             seen, cell.value));
            }
        }
    }

    void expect(std::string_view what, const Fault& seen, const Faults& permitted) const {
        if (std::ranges::find(permitted, seen) != permitted.end()) return;
        std::vector<std::string> names;
        for (const Fault& fault : permitted) names.push_back(to_string(fault));
        throw Difference(
            fmt::format("#{}: {} gave {} and not {}", id_, what, to_string(seen), fmt::join(names, " or ")));
    }

    void require(bool holds, std::string_view otherwise) const {
        if (!holds) throw Difference(fmt::format("#{}: {}", id_, otherwise));
    }

    [[nodiscard]] const Record& record() const { return world_.trace[id_]; }

    World& world_;
    Id parent_;
    bool is_parent_cancelled_; ///< Or may have been, or an elder.
    Errors errors_;
    Id id_ = 0;  ///< Of the present step.
    Id row_ = 0; ///< The first of the commuting tasks with which it may have changed places.
    std::array<std::vector<Id>, group_count> unreported_;
    std::map<int, Id> tags_;
    std::vector<View> views_;
};

} // namespace

std::optional<std::string> first_difference(const Program& program, const Trace& trace) {
    World world{program, trace, std::vector<Memory>(program.stores.size()), std::vector<Ending>(trace.size())};
    for (std::size_t store = 0; store < program.stores.size(); ++store) world.make(store, program.stores[store].home);
    try {
        for (const Body& thread : program.threads)
            Scope(world, 0, false, &thread != &program.threads.front()).run(thread);
        return std::nullopt;
    } catch (const Difference& difference) {
        return difference.what();
    }
}

} // namespace ceria::model

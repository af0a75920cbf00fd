#include "Runner.h"

#include "Commands.h"
#include "Creation.h"
#include "Outcomes.h"
#include "Storage.h"

#include <ceria/async.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <thread>
#include <utility>

namespace ceria::model {

namespace {

struct Run {
    Machine& machine;
    const Program& program;
    Trace trace;
    std::deque<Storage> stores = {};
    std::vector<HTask> handles = std::vector<HTask>(trace.size());
};

bool is_parent(const Step& step) {
    const auto* task = std::get_if<Task>(&step.action);
    return task != nullptr && !task->body.empty();
}

template <class Holds>
bool any_task(const Body& tasks, const Holds& holds) {
    return std::ranges::any_of(tasks, [&](const Step& step) { return holds(std::get<Task>(step.action)); });
}

/// Where a parent was given each store that it lends by address.
using Addresses = std::map<std::size_t, Word*>;

/// Runs one body: a thread's, or a parent's. Each `take` returns false if its step is not possible.
class Player {
public:
    Player(Run& run, Id parent, Addresses addresses = {})
        : run_(run), manager_(run.machine.manager()), parent_(parent), addresses_(std::move(addresses)) {}

    void run(const Body& body) {
        for (const Step& step : body) {
            previous_ = std::exchange(id_, step.id);
            const auto act = [&] {
                record().was_taken = true;
                record().thrown = attempt([&] {
                    record().was_taken = std::visit([this](const auto& action) { return take(action); }, step.action);
                });
            };
            step.is_on_new_thread ? std::thread(act).join() : act();
        }
        open_gate();
        for (const int tag : tags_) manager_.release_tag(Tag(tag));
    }

private:
    struct Spawned {
        Id id;
        const Task* task;
        Id handle; ///< Its own id, or that of its replay.
    };
    struct KeptRecording {
        Recording recording;
        const Body* tasks;
    };
    struct KeptView {
        Region region;
        View<const Word> reading;
        View<Word> writing;
    };
    struct Group {
        TaskGroup* group = nullptr; ///< Owned. No smart pointer lets a destructor throw.
        std::atomic<unsigned> unfinished_from_posts = 0;
        bool is_cancelled = false;
    };

    bool take(const Task& task) {
        HTask handle = create_with_settings(task);
        if (task.is_cancelled) handle.cancel();
        if (task.is_cancelled || groups_.at(task.group).is_cancelled) record().cancelling = Cancelling::before_spawn;
        // Each earlier task, and one from its post, may be taking room in the group.
        if (task.group == limited_group && 2 * in_flight_.size() >= run_.program.max_in_flight) open_gate();
        if (task.commutes() && latest_commuting_ != previous_) end_row();
        run_.machine.spawn(handle);
        latest_commuting_ = task.commutes() ? id_ : 0;
        if (task.post == Post::takes_error) end_row();
        if (task.tag) tags_.insert(*task.tag);
        if (!task.is_forgotten) run_.handles[id_] = std::move(handle);
        in_flight_.push_back({id_, &task, id_});
        if (task.group == limited_group) note_unfinished();
        return true;
    }

    HTask create_with_settings(const Task& task) {
        HTask handle = create(task);
        if (task.is_gate) gated_.push_back(id_);
        if (task.priority != 0) handle.set_priority(task.priority);
        record().has_edge = task.awaited && run_.handles[*task.awaited];
        if (record().has_edge) handle.wait_for(run_.handles[*task.awaited]);
        if (task.awaited_tag) handle.wait_for(Tag(*task.awaited_tag));
        if (task.tag) handle.set_tag(Tag(*task.tag));
        if (task.post == Post::takes_error) {
            handle.set_post(post_of(task));
        } else if (task.post != Post::none) {
            handle.set_post([post = post_of(task)] { post(nullptr); });
        }
        if (task.has_timeout) handle.set_timeout(std::chrono::hours(1));
        if (task.deadline != Deadline::none)
            handle.set_deadline(std::chrono::steady_clock::now() +
                                std::chrono::hours(task.deadline == Deadline::past ? 0 : 1));
        return handle;
    }

    /// The interpreter lets commuting tasks change places only with no other step between them.
    void end_row() {
        if (parent_ == 0 && std::exchange(latest_commuting_, 0) != 0) run_.machine.stats();
    }

    HTask create(const Task& task) {
        TaskGroup*& group = groups_.at(task.group).group;
        if (task.group != 0 && group == nullptr)
            group =
                new TaskGroup(manager_, task.group == limited_group ? run_.program.max_in_flight : TaskGroup::no_limit);
        HTask handle = model::create(manager_, group, task, id_, routes(), hooks_of(task));
        if (task.code != Code::sync) handle.set_cpu(run_.machine.existing(task.where));
        return handle;
    }

    Hooks hooks_of(const Task& task) {
        Hooks hooks;
        if (task.is_gate) hooks.before = [gate = gate()] { gate->pass(); };
        if (!task.throws && task.body.empty()) return hooks;
        hooks.after = [&run = run_, &task, id = id_, addresses = addresses_](std::span<const Word* const> given) {
            if (!task.body.empty()) run_children(run, task, id, addresses, given);
            if (task.throws) throw Planned(id);
        };
        return hooks;
    }

    static void run_children(Run& run, const Task& task, Id id, Addresses addresses,
                             std::span<const Word* const> given) {
        for (std::size_t i = 0; task.lends_addresses && i < std::min(given.size(), 1 + task.outputs.size()); ++i) {
            const Region& region = i == 0 ? task.input : task.outputs[i - 1].region;
            if (region.size() != 0) addresses[region.store] = const_cast<Word*>(given[i]) - region.first;
        }
        const auto for_each_own = [&](auto visit) {
            for (std::size_t store = 0; store < run.stores.size(); ++store) {
                if (run.program.stores[store].maker == id) visit(run.stores[store]);
            }
        };
        for_each_own([](Storage& own) { own.open(own.home()); });
        Player(run, id, std::move(addresses)).run(task.body);
        // Children that are parents take the Buffers from their storage when they run.
        if (std::ranges::none_of(task.body, is_parent)) for_each_own([](Storage& own) { own.drop(); });
    }

    std::function<void(const std::exception_ptr&)> post_of(const Task& task) {
        struct Target {
            Region region;
            Route route;
            bool is_lent;
        };
        std::vector<Target> targets;
        for (const Output& output : task.outputs) {
            Storage& storage = run_.stores[output.region.store];
            // A handle to an adopted array would keep `Renew` from dropping the last one.
            const Route way =
                has_array(storage.home()) ? Route{storage.array().data(), {}} : route(output.region.store);
            targets.push_back({output.region, way, storage.home() == Home::lent});
        }
        return [&record = record(), &machine = run_.machine, &unfinished = groups_.at(task.group).unfinished_from_posts,
                targets, post = task.post, id = id_](const std::exception_ptr& error) {
            ++record.posts;
            record.error_in_post = fault_of(error);
            std::vector<Word> seen;
            const auto read = [&] {
                for (const Target& target : targets) target.route.read(target.region, seen);
            };
            if (!attempt(read)) record.words = std::move(seen);
            for (const auto& [region, way, is_lent] : targets) {
                if (post == Post::edits && is_lent) edit(way.words + region.first, region, id);
            }
            if (post == Post::throws) throw Planned(id);
            if (post != Post::spawns) return;
            ++unfinished;
            HTask spawned = machine.manager().create_task([&unfinished] { --unfinished; });
            machine.spawn(spawned);
        };
    }

    bool take(const RecordTasks& step) {
        const Id id = id_;
        Recording recording = manager_.record([&] {
            for (const Step& recorded : step.tasks) {
                id_ = recorded.id;
                run_.handles[id_] = create_with_settings(std::get<Task>(recorded.action)).spawn();
            }
        });
        for (const Step& recorded : step.tasks) run_.handles[recorded.id] = {};
        id_ = id;
        recordings_.emplace(id, KeptRecording{std::move(recording), &step.tasks});
        return true;
    }

    bool take(const Replay& replay) {
        const auto is_viewed = [&](const Task& task) {
            return std::ranges::any_of(views_, [&](const KeptView& view) {
                // A loop may hold more of a Buffer than its tasks name, such as the gaps of their tiles.
                return replay.loop ? task.names(view.region.store)
                                   : task.conflicts_with(view.region, !view.writing.empty());
            });
        };
        // A replay that is refused midway gives no handle, through which to learn what its first tasks did.
        if (replay.members.empty() || !recordings_.contains(replay.recording) || any_task(replay.members, is_viewed))
            return false;
        if (any_task(replay.members, [](const Task& task) { return task.group == limited_group; })) open_gate();
        end_row();
        const Recording& recording = recordings_.at(replay.recording).recording;
        run_.handles[id_] = replay.loop
                                ? recording.spawn_while(integer_in(replay.loop->flag, routes()), replay.loop->most)
                                : recording.spawn();
        if (any_task(replay.members, std::mem_fn(&Task::commutes))) latest_commuting_ = replay.members.back().id;
        for (const Step& member : replay.members) {
            const auto& task = std::get<Task>(member.action);
            Record& its = run_.trace[member.id];
            its.was_taken = true;
            its.has_edge = run_.trace[task.recorded_as].has_edge;
            if (groups_.at(task.group).is_cancelled) its.cancelling = Cancelling::before_spawn;
            in_flight_.push_back({member.id, &task, id_});
        }
        return true;
    }

    /// For a Buffer or a group that is about to end.
    template <class Needs>
    void drop_recordings_with(const Needs& needs_it) {
        std::erase_if(recordings_, [&](const auto& entry) { return any_task(*entry.second.tasks, needs_it); });
    }

    bool take(const Access& access) {
        const Region& region = access.region;
        Storage& storage = run_.stores[region.store];
        Route way = route(region.store);
        if (storage.home() == Home::borrowed && access.skips_view && !access.writes) way.words = storage.array().data();
        std::vector<Word>& seen = record().words.emplace();
        if (way.words != nullptr) {
            if (!settle([&](const Task& task) { return task.conflicts_with(region, access.writes); })) return false;
            way.read(region, seen);
            if (access.writes) edit(way.words + region.first, region, id_);
            return true;
        }
        record().is_view = true;
        open_gate();
        const Buffer<Word> slice = way.buffer.slice(region.first, region.cols);
        KeptView view = access.writes ? KeptView{region, {}, slice.write()} : KeptView{region, slice.read(), {}};
        look(view);
        if (access.keeps_view) views_.push_back(std::move(view));
        return true;
    }

    void look(const KeptView& view) {
        std::vector<Word>& seen = *record().words;
        seen.insert(seen.end(), view.reading.begin(), view.reading.end());
        seen.insert(seen.end(), view.writing.begin(), view.writing.end());
        if (!view.writing.empty()) edit(view.writing.data(), view.region, id_);
    }

    bool take(const CloseViews& /*step*/) {
        record().words.emplace();
        for (const KeptView& view : views_) look(view);
        views_.clear();
        return true;
    }

    bool take(const Prefetch& prefetch) {
        const std::optional<Buffer<Word>> slice = slice_of(prefetch.region);
        if (slice) slice->prefetch(run_.machine.existing(prefetch.place));
        return slice.has_value();
    }

    bool take(const WriteThrough& step) {
        std::vector<Where> places;
        for (const Where place : step.places) places.push_back(run_.machine.existing(place));
        const std::optional<Buffer<Word>> slice = slice_of(step.region);
        if (slice) slice->write_through(places);
        return slice.has_value();
    }

    bool take(const Renew& renew) {
        Storage& storage = run_.stores[renew.store];
        const Region all{renew.store, 0, run_.program.stores[renew.store].size};
        // Parents take the Buffer from the storage when they run.
        if (!settle([&](const Task& task) { return !task.body.empty() && task.conflicts_with(all, true); }))
            return false;
        std::erase_if(views_, [&](const KeptView& view) { return view.region.store == renew.store; });
        drop_recordings_with([&](const Task& task) { return task.names(renew.store); });
        if (has_array(storage.home())) open_gate();
        storage.drop();
        if (storage.home() == Home::lent) storage.refill_array();
        if (storage.home() == Home::borrowed) {
            record().words.emplace(storage.array().begin(), storage.array().end());
            edit(storage.array().data(), all, id_);
        }
        storage.open(renew.home);
        return true;
    }

    bool take(const Wait& wait) {
        if (!run_.handles[wait.task]) return false;
        wait_through([&] { run_.machine.wait(run_.handles[wait.task]); }, [] {});
        return true;
    }

    bool take(const WaitGroup& wait) {
        Group& state = groups_.at(wait.group);
        TaskGroup*& group = state.group;
        if (wait.group != 0 && !group) return false;
        if (wait.ends) drop_recordings_with([&](const Task& task) { return task.group == wait.group; });
        std::future<void> end;
        if (wait.by_then) {
            end = future_of(*group);
            delete std::exchange(group, nullptr);
        }
        const auto call = [&] {
            if (end.valid()) return end.get();
            if (!group) return run_.machine.wait_all();
            wait.ends ? delete std::exchange(group, nullptr) : group->wait();
        };
        wait_through(call, [&] {
            record().unfinished_from_posts = state.unfinished_from_posts;
            if (!wait.ends) note(group ? group->failures() : run_.machine.failures());
            if (wait.group == 0) in_flight_.clear();
            state.is_cancelled = false;
        });
        return true;
    }

    void note(const std::vector<TaskFailure>& failures) {
        for (const TaskFailure& failure : failures) {
            const Id id = record().failures.emplace_back(id_of_failed(failure.task));
            if (id != 0) run_.trace.at(id).error = fault_of(failure.error);
        }
    }

    /// Notes which tasks have yet to end, whether or not `call` throws.
    template <class Call, class Then>
    void wait_through(const Call& call, const Then& then) {
        open_gate();
        std::exception_ptr error;
        try {
            call();
        } catch (...) {
            error = std::current_exception();
        }
        note_unfinished();
        then();
        if (error) std::rethrow_exception(error);
    }

    void note_unfinished() {
        for (const Spawned& spawned : in_flight_) {
            const HTask& handle = run_.handles[spawned.handle];
            if (handle && !run_.machine.has_ended(handle)) record().unfinished.insert(spawned.handle);
        }
    }

    bool take(const Cancel& cancel) {
        if (!run_.handles[cancel.task]) return false;
        if (cancel.is_late) run_.machine.stats();
        for (const Spawned& spawned : in_flight_) {
            if (spawned.handle == cancel.task) note_cancel(spawned);
        }
        run_.handles[cancel.task].cancel();
        return true;
    }

    bool take(const CancelGroup& cancel) {
        Group& state = groups_.at(cancel.group);
        if (state.group == nullptr) return false;
        for (const Spawned& spawned : in_flight_) {
            if (spawned.task->group == cancel.group) note_cancel(spawned);
        }
        state.is_cancelled = true;
        state.group->cancel();
        return true;
    }

    void note_cancel(const Spawned& spawned) {
        record().gates = gated_;
        Cancelling& cancelling = run_.trace[spawned.id].cancelling;
        if (cancelling == Cancelling::never && !run_.machine.has_ended(run_.handles[spawned.handle]))
            cancelling = Cancelling::after_spawn;
    }

    bool take(const ReleaseTag& release) {
        tags_.erase(release.tag);
        manager_.release_tag(Tag(release.tag));
        return true;
    }

    bool take(const Stall& /*step*/) {
        run_.machine.stall_until(gate());
        return true;
    }

    /// Lets some tasks end without a wait, which would show their errors. A parent cannot, as they may need its worker.
    template <class IsWanted>
    bool settle(const IsWanted& is_wanted) {
        for (const Spawned& spawned : in_flight_) {
            if (!is_wanted(*spawned.task)) continue;
            const HTask& handle = run_.handles[spawned.handle];
            if (!handle || (parent_ != 0 && !run_.machine.has_ended(handle))) return false;
            for (; !run_.machine.has_ended(handle); run_.machine.let_others_work()) open_gate();
            if (run_.machine.done(handle)) record().seen_done.push_back(spawned.id);
        }
        return true;
    }

    Routes routes() {
        return [this](std::size_t store) { return route(store); };
    }

    Route route(std::size_t store) {
        if (addresses_.contains(store)) return {addresses_.at(store), {}};
        Storage& storage = run_.stores[store];
        return {storage.home() == Home::lent ? storage.array().data() : nullptr, storage.buffer()};
    }

    std::optional<Buffer<Word>> slice_of(const Region& region) {
        const Route way = route(region.store);
        if (way.words != nullptr) return std::nullopt;
        return way.buffer.slice(region.first, region.cols);
    }

    std::shared_ptr<test::Gate> gate() { return gate_ ? gate_ : gate_ = std::make_shared<test::Gate>(); }

    void open_gate() {
        if (gate_) std::exchange(gate_, nullptr)->open();
        gated_.clear();
    }

    Record& record() { return run_.trace[id_]; }

    Run& run_;
    TaskManager& manager_;
    Id parent_;
    Addresses addresses_;
    Id id_ = 0; ///< Of the present step.
    Id previous_ = 0;
    Id latest_commuting_ = 0;        ///< The latest task, if a row may be open.
    std::vector<Spawned> in_flight_; ///< Since the latest `wait_all`.
    std::array<Group, group_count> groups_;
    std::set<int> tags_;
    std::map<Id, KeptRecording> recordings_;
    std::vector<KeptView> views_;
    std::shared_ptr<test::Gate> gate_;
    std::vector<Id> gated_;
};

} // namespace

Trace run(Machine& machine, const Program& program) {
    Run run{machine, program, Trace(last_id(program) + 1)};
    for (const Store& store : program.stores) {
        Storage& storage = run.stores.emplace_back(machine, store, run.stores.size());
        if (store.maker == 0) storage.open(store.home);
    }
    {
        std::vector<std::jthread> others;
        for (const Body& body : std::span(program.threads).subspan(1))
            others.emplace_back([&run, &body] { Player(run, 0).run(body); });
        Player(run, 0).run(program.threads.front());
    }
    note_outcomes(machine, program, run.handles, run.trace);
    // A mark can outlast every wait, and the next program may get these addresses.
    const bool has_errors = std::ranges::any_of(run.trace, [](const Record& record) { return bool(record.error); });
    for (Storage& storage : run.stores) {
        if (has_errors && storage.home() == Home::lent) storage.refill_array();
    }
    return std::move(run.trace);
}

} // namespace ceria::model

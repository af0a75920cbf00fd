#include "Program.h"

#include "Loops.h"

#include <algorithm>
#include <map>
#include <set>

namespace ceria::model {

namespace {

void add_members_to_replays(Body& thread) {
    std::map<Id, const Body*> recordings;
    for_each_step(thread, [&](Step& step) {
        if (const auto* recording = std::get_if<RecordTasks>(&step.action)) recordings[step.id] = &recording->tasks;
        auto* replay = std::get_if<Replay>(&step.action);
        if (replay == nullptr || !recordings.contains(replay->recording)) return;
        const Id shift = step.id - replay->recording;
        replay->members = *recordings.at(replay->recording);
        for (Step& member : replay->members) {
            auto& task = std::get<Task>(member.action);
            task.recorded_as = member.id;
            member.id += shift;
            if (task.awaited && *task.awaited > replay->recording) *task.awaited += shift;
        }
        if (replay->loop) replay->loop->whole = as_one_task(replay->members);
    });
}

} // namespace

std::size_t Region::words_shared_with(const Region& other) const {
    std::size_t shared = 0;
    for (std::size_t mine = 0, theirs = 0; store == other.store && mine < row_count() && theirs < other.row_count();) {
        const std::size_t a = start_of(mine);
        const std::size_t b = other.start_of(theirs);
        const std::size_t begin = std::max(a, b);
        const std::size_t end = std::min(a + cols, b + other.cols);
        if (begin < end) shared += end - begin;
        ++(end == a + cols ? mine : theirs);
    }
    return shared;
}

std::vector<Use> Task::uses() const {
    std::vector<Use> all{{input, true, false}};
    if (salt) all.push_back({*salt, true, false});
    for (const Region& region : more_inputs) all.push_back({region, true, false});
    if (count) all.push_back({*count, true, false});
    for (const auto& [region, mode] : outputs) {
        const bool reads = mode < Mode::fill || mode == Mode::add || count.has_value();
        all.push_back({region, reads, true, reduces(mode), mode == Mode::add});
    }
    return all;
}

bool Task::commutes() const {
    return std::ranges::find(outputs, Mode::add, &Output::mode) != outputs.end();
}

bool Task::names(std::size_t store) const {
    return std::ranges::any_of(uses(), [&](const Use& use) { return use.region.store == store; });
}

bool Task::conflicts_with(const Region& region, bool writes) const {
    return std::ranges::any_of(uses(),
                               [&](const Use& use) { return (writes || use.writes) && use.region.overlaps(region); });
}

Id last_id(const Program& program) {
    Id last = 0;
    for (const Body& thread : program.threads)
        for_each_step(thread, [&](const Step& step) { last = std::max(last, step.id); });
    for (const Store& store : program.stores) last = std::max(last, store.maker);
    return last;
}

Program completed(Program program) {
    for (Body& thread : program.threads) add_members_to_replays(thread);
    Id last = last_id(program);
    const auto close = [&](Body& body) {
        body.push_back({++last, CloseViews{}});
        for (std::size_t group = 1; group < group_count; ++group) body.push_back({++last, WaitGroup{group, true}});
    };
    for (Body& thread : program.threads) {
        std::set<std::size_t> used;
        for_each_step(thread, [&](Step& step) {
            if (const auto* access = std::get_if<Access>(&step.action)) used.insert(access->region.store);
            auto* task = std::get_if<Task>(&step.action);
            if (task == nullptr) return;
            for (const Output& output : task->outputs) used.insert(output.region.store);
            if (!task->body.empty()) close(task->body);
        });
        close(thread);
        if (&thread == &program.threads.front()) thread.push_back({++last, WaitGroup{}});
        for (const std::size_t store : used) {
            // Only a view that writes shows words that are marked.
            const Access all{.region = {store, 0, program.stores[store].size}, .writes = true};
            if (program.stores[store].maker == 0) thread.push_back({++last, all});
        }
    }
    return program;
}

} // namespace ceria::model

#include "Shrinker.h"

#include "Overlaps.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace ceria::model {

namespace {

/// Returns whether that changed anything.
template <class T>
bool reset(T& field, const T& plain = {}) {
    return std::exchange(field, plain) != plain;
}

/// With no comparison, of which g++ 12 warns falsely under AddressSanitizer.
template <class T>
bool reset(std::optional<T>& field) {
    return std::exchange(field, std::nullopt).has_value();
}

constexpr std::array<bool (*)(Setup&), 7> simpler_setups{
    [](Setup& setup) { return setup.devices_in_place < 2 && reset(setup.devices, 1U); },
    [](Setup& setup) { return reset(setup.devices_in_place); },
    [](Setup& setup) { return reset(setup.device_memory); },
    [](Setup& setup) { return reset(setup.pipeline, true); },
    [](Setup& setup) { return reset(setup.fuse, true); },
    [](Setup& setup) { return reset(setup.check); },
    [](Setup& setup) { return reset(setup.is_prompt); },
};

// A parent keeps its arguments, since its children name parts of them.
constexpr std::array<bool (*)(Task&), 23> simpler_tasks{
    [](Task& task) { return reset(task.salt); },
    [](Task& task) { return reset(task.count); },
    [](Task& task) { return reset(task.scratch); },
    [](Task& task) { return reset(task.items, Task().items); },
    [](Task& task) { return reset(task.priority); },
    [](Task& task) { return reset(task.awaited); },
    [](Task& task) { return reset(task.awaited_tag); },
    [](Task& task) { return reset(task.tag); },
    [](Task& task) { return reset(task.post); },
    [](Task& task) { return reset(task.throws); },
    [](Task& task) { return reset(task.has_timeout); },
    [](Task& task) { return reset(task.deadline); },
    [](Task& task) { return reset(task.is_cancelled); },
    [](Task& task) { return reset(task.is_gate); },
    [](Task& task) { return reset(task.is_forgotten); },
    [](Task& task) { return reset(task.lends_addresses); },
    [](Task& task) { return task.body.empty() && reset(task.input.cols); },
    [](Task& task) { return task.body.empty() && task.outputs.size() == 2 && (task.outputs.pop_back(), true); },
    [](Task& task) { return !task.outputs.empty() && reset(task.outputs.front().mode); },
    [](Task& task) {
        return task.body.empty() && !task.outputs.empty() && reset<std::size_t>(task.outputs[0].region.rows, 1);
    },
    [](Task& task) {
        return task.body.empty() && !task.outputs.empty() && reset<std::size_t>(task.outputs[0].region.planes, 1);
    },
    [](Task& task) { return reset(task.input.is_pitched); },
    [](Task& task) { return !task.outputs.empty() && reset(task.outputs[0].region.is_pitched); },
};

void erase_steps(Body& body, std::span<const Id> ids) {
    const auto is_erased = [&](Id id) { return std::ranges::find(ids, id) != ids.end(); };
    std::erase_if(body, [&](const Step& step) { return is_erased(step.id); });
    for (Step& step : body) {
        if (Body* inner = inner_steps(step)) erase_steps(*inner, ids);
    }
}

class Shrinker {
public:
    Shrinker(Program program, const std::function<bool(const Program&)>& fails, std::chrono::seconds limit)
        : program_(std::move(program)), fails_(fails), deadline_(std::chrono::steady_clock::now() + limit) {}

    Program result() && {
        do {
            has_shrunk_ = false;
            drop_steps();
            simplify();
        } while (has_shrunk_);
        return std::move(program_);
    }

private:
    void drop_steps() {
        for (std::size_t length = (ids().size() + 1) / 2; length != 0; length /= 2) {
            const std::vector<Id> all = ids();
            for (std::size_t end = all.size(); end != 0; end -= std::min(end, length)) {
                attempt([&](Program& program) {
                    for (Body& thread : program.threads)
                        erase_steps(thread, std::span(all).first(end).last(std::min(end, length)));
                    return true;
                });
            }
        }
        attempt([](Program& program) {
            return program.threads.size() > 1 && std::erase_if(program.threads, std::mem_fn(&Body::empty)) != 0 &&
                   !program.threads.empty();
        });
    }

    void simplify() {
        for (const auto change : simpler_setups) attempt([&](Program& program) { return change(program.setup); });
        for (std::size_t store = 0; store < program_.stores.size(); ++store)
            attempt([&](Program& program) { return reset(program.stores[store].is_pinned); });
        for (const Id id : ids()) {
            attempt_on(id, [](Step& step) { return reset(step.is_on_new_thread); });
            for (const auto change : simpler_tasks) attempt_on_task(id, change);
            if (program_.threads.size() == 1) attempt_on_task(id, [](Task& task) { return reset(task.group); });
        }
    }

    void attempt_on_task(Id id, bool (*change)(Task&)) {
        attempt_on(id, [&](Step& step) {
            auto* task = std::get_if<Task>(&step.action);
            return task != nullptr && change(*task) && !is_ambiguous(*task);
        });
    }

    void attempt_on(Id id, const std::function<bool(Step&)>& change) {
        attempt([&](Program& program) {
            bool has_changed = false;
            for (Body& thread : program.threads)
                for_each_step(thread, [&](Step& step) { has_changed |= step.id == id && change(step); });
            return has_changed;
        });
    }

    void attempt(const std::function<bool(Program&)>& change) {
        if (std::chrono::steady_clock::now() > deadline_) return;
        Program candidate = program_;
        if (!change(candidate) || !fails_(candidate)) return;
        program_ = std::move(candidate);
        has_shrunk_ = true;
    }

    [[nodiscard]] std::vector<Id> ids() const {
        std::vector<Id> all;
        for (const Body& thread : program_.threads)
            for_each_step(thread, [&](const Step& step) { all.push_back(step.id); });
        return all;
    }

    Program program_;
    const std::function<bool(const Program&)>& fails_;
    std::chrono::steady_clock::time_point deadline_;
    bool has_shrunk_ = false;
};

} // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& fails, std::chrono::seconds limit) {
    return Shrinker(std::move(program), fails, limit).result();
}

} // namespace ceria::model

#include "schedule/Lane.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <utility>

namespace ceria::detail {

namespace {

std::uint64_t bytes_of(const std::vector<TaskList::Transfer>& transfers) {
    std::uint64_t bytes = 0;
    for (const TaskList::Transfer& transfer : transfers) bytes += transfer.bytes;
    return bytes;
}

} // namespace

Lane::Lane(std::uint16_t device, std::string name, Options options, Directory& directory, Dispatcher& dispatcher)
    : device_(device), options_(options), directory_(directory), dispatcher_(dispatcher), writer_(directory, device) {
    stats.where = gpu(device);
    stats.name = std::move(name);
    open_list();
}

Binder* Lane::binder_for(Task& task) {
    const KernelEntry& entry = *task.kernel;
    if (entry.index >= binders_.size()) binders_.resize(entry.index + 1);
    std::unique_ptr<Binder>& binder = binders_[entry.index];
    if (binder) return binder.get();

    if (entry.program >= programs_.size()) programs_.resize(entry.program + 1);
    ProgramState& program = programs_[entry.program];
    if (program.error) std::rethrow_exception(in_context(task, program.error));
    if (program.program == nullptr) {
        if (!std::exchange(program.is_requested, true)) dispatcher_.build(device_, entry);
        program.waiters.push_back(&task);
        return nullptr;
    }
    try {
        binder = std::make_unique<Binder>(program.program->kernel(entry.function, *entry.source), *limits_,
                                          directory_.arenas(device_).budget());
    } catch (const BuildError&) {
        std::rethrow_exception(in_context(task, std::current_exception()));
    }
    return binder.get();
}

std::vector<Task*> Lane::built(const Build& build) {
    if (build.program != nullptr && !limits_) {
        limits_ = build.limits;
        if (build.limits.works_in_place) writer_.work_in_place();
        const std::uint64_t memory = build.limits.memory;
        directory_.open_device(device_, options_.budget != 0 ? std::min(options_.budget, memory) : memory - memory / 8,
                               build.limits.max_allocation);
    }
    ProgramState& program = programs_[build.program_index];
    program.program = build.program;
    program.error = build.error;
    return std::exchange(program.waiters, {});
}

bool Lane::add(Task& task, const Binding& binding) {
    // A full list waits in the mailbox while the next one fills.
    if (writer_.is_full()) send();
    is_starved_ = !writer_.add(task, binding);
    return !is_starved_;
}

void Lane::fetch(Segment& segment, Task* task) {
    if (segment.residence.is_stale) writer_.fetch(segment);
    if (task == nullptr) return;
    const std::uint64_t number = segment.residence.home_after;
    TaskList& list = number == open_->number ? *open_ : *sent_[number - sent_.front()->number];
    list.waiters.push_back(task);
}

void Lane::flush() {
    if (!writer_.is_empty() && sent_.size() < options_.slots) send();
}

std::size_t Lane::load() const {
    std::size_t tasks = backlog.size() + open_->tasks.size();
    for (const auto& list : sent_) tasks += list->tasks.size();
    for (const ProgramState& program : programs_) tasks += program.waiters.size();
    return tasks;
}

void Lane::open_list() {
    if (spare_.empty()) spare_.push_back(std::make_unique<TaskList>());
    open_ = std::move(spare_.back());
    spare_.pop_back();
    open_->device = device_;
    open_->number = next_number_++;
    writer_.start(*open_);
}

void Lane::send() {
    writer_.finish();
    TaskList& list = *sent_.emplace_back(std::move(open_));
    const Arenas& arenas = directory_.arenas(device_);
    list.era = era_;
    list.arena_generation = arenas.generation();
    list.arena_sizes = arenas.sizes();
    open_list();
    dispatcher_.send(list);
}

void Lane::evict(Graph& graph) {
    graph.for_every_segment([&](Segment& segment) {
        if (segment.residence.source == device_ && !directory_.is_home(segment)) fetch(segment, nullptr);
    });
    if (!writer_.is_empty()) return;
    graph.for_every_segment([&](Segment& segment) { stats.evictions += directory_.drop(segment, device_); });
    directory_.arenas(device_).reset();
    is_starved_ = false;
}

TaskList& Lane::replied(Graph& graph) {
    answered_ = std::move(sent_.front());
    sent_.pop_front();
    TaskList& list = *answered_;
    is_starved_ = false;
    if (list.error && !fault_) {
        fault_ = list.error;
        // The open list counts on what was lost, so it too is sent, only to be turned back.
        if (!writer_.is_empty()) send();
        lose_memory(graph);
    }
    directory_.completed(device_, list.number);
    for (std::size_t i = 0; i < list.pins.size(); ++i) {
        if (const std::size_t ahead = i + 8; ahead < list.pins.size())
            prefetch_for_write(list.pins[ahead], list.pins[ahead] + 1);
        directory_.release(*list.pins[i]);
    }
    if (fault_) return list;
    ++stats.lists;
    stats.launches += list.launches;
    stats.bytes_uploaded += bytes_of(list.uploads);
    stats.bytes_downloaded += bytes_of(list.downloads);
    return list;
}

void Lane::lose_memory(Graph& graph) {
    const auto loss = std::make_shared<Failure>();
    loss->is_loss = true;
    loss->report = {fmt::format("device \"{}\"", stats.name), message_of(fault_), fault_};
    graph.for_every_segment([&](Segment& segment) {
        if (segment.residence.source == device_ && !directory_.is_home(segment)) {
            graph.mark(segment, loss);
            directory_.forget(segment.residence);
        }
        directory_.drop(segment, device_);
    });
}

std::exception_ptr Lane::outcome_of(const Task& task, const TaskList::Entry& entry) {
    if (fault_) return in_context(task, fault_);
    if (!entry.is_refused) {
        if (entry.is_trial) binders_[task.kernel->index]->learn(entry.shape.group_size(), entry.form);
        ++stats.tasks;
        return nullptr;
    }
    const auto sizes = [&](const auto& all) { return fmt::join(std::span(all).first(entry.shape.dimensions), ", "); };
    return std::make_exception_ptr(error_in<ArgumentError>(
        task,
        fmt::format("device \"{}\" cannot run this kernel on {{{}}} in work-groups of {{{}}}: try a smaller local "
                    "size, or less local memory",
                    stats.name, sizes(entry.shape.global), sizes(entry.shape.local))));
}

void Lane::retire() {
    answered_->clear();
    spare_.push_back(std::move(answered_));
    if (fault_ && sent_.empty()) {
        fault_ = nullptr;
        ++era_;
        directory_.arenas(device_).reset();
    }
}

std::exception_ptr Lane::in_context(const Task& task, const std::exception_ptr& error) const {
    const std::string message = fmt::format("{} on device \"{}\": {}", describe(task), stats.name, message_of(error));
    try {
        std::rethrow_exception(error);
    } catch (const BuildError&) {
        return std::make_exception_ptr(BuildError(message));
    } catch (const OutOfMemory&) {
        return std::make_exception_ptr(OutOfMemory(message));
    } catch (...) {
        return std::make_exception_ptr(DeviceError(message));
    }
}

} // namespace ceria::detail

#include "schedule/ListWriter.h"

#include "schedule/Debts.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// A stage's commands cost about 20 µs, and the bus needs four times that for this much.
constexpr std::uint64_t full_stage_bytes = 4 * MiB;
/// These bound how long a task's end waits for the others of its list.
constexpr std::uint64_t longest_list_bytes = 32 * MiB;
constexpr float native_list_seconds = 300e-6F;

} // namespace

void ListWriter::start(TaskList& list) {
    list_ = &list;
    bytes_ = {};
    staged_members_ = tasks_ = 0;
    most_tasks_ = 1;
    most_kernels_ = full_list_tasks;
    is_front_ = false;
    finder_.start_list();
    commands_.start(list);
    folds_.start_stage();
}

void ListWriter::work_in_place() {
    in_place_ = true;
    ranges_.work_in_place();
    launches_.work_in_place();
}

/// Memory is freed a list at a time, so a budget that one list could fill would stop the pipeline.
void ListWriter::fit_to(const Budget& budget) {
    finder_.fit_to(budget);
    full_list_bytes_ = std::clamp(budget.bytes() / 8, full_stage_bytes, longest_list_bytes);
}

/// They do not fuse, so a long list gains little. It would keep urgent tasks waiting, and hold back each one's end.
void ListWriter::fit_to_natives(float seconds_each) {
    full_native_tasks_ =
        static_cast<std::size_t>(std::clamp(native_list_seconds / seconds_each, 1.0F, float{full_list_tasks}));
}

/// The links of a chain take over each other's downloads, and then share a stage: its two crossings of queues would
/// stall the device between them.
void ListWriter::close_full_stage() {
    if (bytes_.stage < full_stage_bytes) return;
    add_owed_downloads(nullptr);
    if (bytes_.stage < full_stage_bytes && commands_.downloads().empty()) return;
    commands_.next_stage();
    folds_.start_stage();
    bytes_.stage = 0;
}

bool ListWriter::add(Task& task, const Listing& listing) {
    const Binding& binding = listing.binding;
    const std::span<std::byte> row = launches_.row_for(binding);
    write_values(task, binding, row.data());
    if (!ranges_.place(task, listing)) return false;
    const CommandIndex launch = launches_.add(task, binding, ranges_.addresses(), listing.timed_from);
    if (listing.timed_from != command::Invocation::untimed) list_->has_timed_tasks = true;
    const NativeFunction* const native = binding.kernel->native;
    keeps_to_priorities_ = native != nullptr && task.priority() != 0;
    enlist(task, launch, 1);
    // Those that may run side by side must share a list to do so.
    if (native != nullptr && native->is_concurrent && !keeps_to_priorities_)
        most_tasks_ = std::max(most_tasks_, side_queues + 1);
    if (!task.has_extras) return true;
    if (!listing.stand_ins.is_empty()) ranges_.add_unpacks(task, listing, launch);
    if (!listing.folds.empty()) ranges_.add_folds(task, listing, launch);
    if (task.has_timeout()) list_->timeout = task.extras->timeout;
    if (task.inspection() != nullptr) list_->inspections.push_back(task.inspection());
    return true;
}

bool ListWriter::add(Straggler& straggler, const Listing& listing) {
    Task& task = *straggler.task;
    const Binding& binding = listing.binding;
    write_values(task, binding, launches_.row_for(binding).data());
    if (!ranges_.place_and_pin(task, listing, straggler.pins)) return false;
    launches_.describe_alone(task, binding, ranges_.addresses(), straggler.launch);
    list_->stragglers.push_back(&straggler);
    task.node.owes_later = true;
    return true;
}

bool ListWriter::add(Task& task, ReplayWriter& replays) {
    const command::Replay* const replay = ranges_.add_replay(task, replays);
    if (replay == nullptr) return false;
    keeps_to_priorities_ = false;
    list_->has_replays = true;
    list_->has_natives = list_->has_natives || replay->has_calls;
    enlist(task, commands_.last(), task.bundle()->members.size());
    return true;
}

void ListWriter::add(Task& task, Copy& source, const Prefix& prefix) {
    finder_.pin(source);
    list_->prefixes.push_back(prefix);
    bytes_.list += prefix.count.most_elements * prefix.count.element_size;
    keeps_to_priorities_ = false;
    commands_.begin_step();
    // It has no command of its own, and nothing follows it in a list.
    enlist(task, 0, 1);
}

inline void ListWriter::enlist(Task& task, CommandIndex command, std::size_t tasks) {
    task.node.commands.clear();
    task.node.commands.emplace_back(commands_.number_of(command));
    list_->members.push_back({&task, command});
    last_urgency_ = std::clamp(task.priority(), -1, 1);
    list_->is_urgent = last_urgency_ > 0 && (tasks_ == 0 || list_->is_urgent);
    tasks_ += tasks;
    most_tasks_ = keeps_to_priorities_ ? 1 : list_->has_natives ? full_native_tasks_ : most_kernels_;
    is_front_ |= 4 * commands_.level() < commands_.top_level();
}

void ListWriter::finish(const Task* newest) {
    add_owed_downloads(newest);
    commands_.finish();
}

void ListWriter::add_owed_downloads(const Task* newest) {
    bytes_.stage -= bytes_.expected_downloads;
    bytes_.list -= std::exchange(bytes_.expected_downloads, 0);
    for (; !in_place_ && staged_members_ < list_->members.size(); ++staged_members_) {
        Task& task = *list_->members[staged_members_].task;
        if (!bytes_.has_some_for_host && !task.node.feeds_host && !task.looks_at_outputs() && task.loop() == nullptr)
            continue;
        const bool ends_late = late_ends_.would_hold(task);
        for (const Access& access : task.accesses) {
            if (!access.writes) continue;
            for_each_segment(access, [&](Segment& segment) {
                const Residence& residence = segment.residence;
                if (!residence.is_stale || residence.written_by != task.node.serial || !owes(task, segment)) return;
                // The next link of a chain may be microseconds away, and would make a long download pointless.
                if (&task == newest && list_->members.size() == 1 && access.bytes >= full_stage_bytes &&
                    !task.looks_at_outputs() && !segment.goes_through(host_place)) {
                    task.node.owes_later = true;
                } else if (ends_late && segment.tenure == Tenure::lent) {
                    task.node.owes_later = true;
                    late_ends_.note_debt_put_off();
                } else {
                    copies_.write_back(segment);
                    bytes_.list += segment.bytes();
                }
            });
        }
    }
}

} // namespace ceria::detail

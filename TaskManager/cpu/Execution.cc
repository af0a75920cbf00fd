#include "cpu/Execution.h"

#include "check/Inspection.h"
#include "cpu/Parameters.h"
#include "graph/Blocks.h"
#include "graph/Cancellation.h"
#include "trace/Tracer.h"

#include <ceria/Error.h>

#include <chrono>
#include <optional>
#include <utility>

namespace ceria::detail {

namespace {

void keep_error(Task& task, const std::exception_ptr& error) {
    if (!task.set(Task::thrown)) task.error = error;
}

/// As `commit`. The first of its workers decides for them all.
bool commit_blocks(Task& task) {
    const Task::Flag verdict = is_called_off(task) ? Task::refused : Task::committed;
    std::uint8_t flags = task.flags;
    while ((flags & (Task::committed | Task::refused)) == 0 &&
           !task.flags.compare_exchange_weak(flags, flags | verdict)) {
    }
    return task.has(Task::committed);
}

/// Whether it is too late to cancel the task.
[[gnu::always_inline]] inline bool commit(Task& task) {
    if (task.internal_work() != InternalWork::none) return true;
    return is_split(task) ? commit_blocks(task) : !is_called_off(task) || task.has(Task::committed);
}

bool is_late(const Task& task) {
    return task.has_timeout() && Clock::now() >= deadline_of(task);
}

/// A function that could see the request to stop may have left its work undone.
void judge_stop(Task& task) {
    if (is_late(task) && (!task.error || is_a<Cancelled>(task.error.get()))) {
        task.error = timeout_error(task, "");
    } else if (!task.error && task.has(Task::saw_stop) && is_cancelled(task)) {
        task.error = std::make_exception_ptr(Cancelled(describe(task) + " was cancelled as it ran"));
    }
}

void fill_private_copies(const Task& task, std::uint32_t block) {
    if (!task.has_reductions()) return;
    for (const Access& access : task.accesses) {
        if (access.mode == Mode::reduce) access.particulars->copies->fill(block);
    }
}

/// Folds a block's copies in their turn, or with no block leaves all that remain to the epilogue.
void finish_private_copies(const Task& task, std::optional<std::uint32_t> block) {
    if (!task.has_extras || !task.extras->folding.folds_as_it_runs) return;
    for (const Access& access : task.accesses) {
        if (access.mode != Mode::reduce) continue;
        PrivateCopies& copies = *access.particulars->copies;
        block ? copies.finish(*block, access.particulars->region) : copies.stop_folding();
    }
}

/// Operators and elements are the program's code, so they are destroyed here too, and not by Core.
void fold(Task& task, const Surroundings& surroundings) {
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        if (task.accesses[i].mode != Mode::reduce) continue;
        Particulars& reduction = *task.accesses[i].particulars;
        if (Inspection* inspection = task.inspection()) inspection->before_fold(i);
        try {
            const ProgramCall program(surroundings);
            if (!task.error && reduction.copies) reduction.copies->fold_into(reduction.region);
        } catch (...) {
            task.error = std::current_exception();
        }
        reduction.copies = nullptr;
        reduction.reducer = nullptr;
    }
    task.extras->folding.is_pending = false;
}

/// Calls the function of a task that has blocks, reductions or temporaries.
[[gnu::noinline]] void call_with_storage(Task& task, Call& call, const Surroundings& surroundings) {
    if (task.has_scratch()) make_scratch(task, Scratch::Copier::caller);
    AlignedBytes locals;
    if (task.has_locals && !task.omits_locals) {
        const OnShortage shortage(OnShortage::fail);
        locals.resize(local_offset(task, task.accesses.size()));
        call.locals = locals.data();
    }
    const auto call_once = [&](std::uint32_t block) {
        const ProgramCall program(surroundings);
        fill_private_copies(task, block);
        (*task.function)(call);
        // A child may still use the copies.
        finish_private_copies(task,
                              task.has_spawned.load(std::memory_order_relaxed) ? std::nullopt : std::optional(block));
    };
    if (!is_split(task)) return call_once(0);

    const Blocks blocks(task.global, task.local, task.offset());
    for (std::uint32_t next = 0;
         !task.has(Task::thrown) && !is_late(task) && (next = task.next_block++) < blocks.count();) {
        call.set_block(next, blocks[next]);
        call_once(next);
    }
}

[[gnu::always_inline]] inline void call_function(Task& task, Where worker, const Surroundings& surroundings,
                                                 bool needs_storage) {
    try {
        Call call(task, worker);
        if (needs_storage) return call_with_storage(task, call, surroundings);
        const ProgramCall program(surroundings);
        (*task.function)(call);
    } catch (...) {
        keep_error(task, std::current_exception());
        finish_private_copies(task, std::nullopt);
    }
}

[[gnu::always_inline]] inline void run_function(Task& task, Where worker, const Surroundings& surroundings) {
    if (!commit(task)) return keep_error(task, called_off_error(task));
    if (Inspection* inspection = task.inspection()) inspection->begin();
    if (Clock::time_point unset = Clock::time_point::max(); task.has_timeout())
        task.extras->deadline.compare_exchange_strong(unset, Clock::now() + task.extras->timeout);
    call_function(task, worker, surroundings,
                  is_split(task) || task.has_locals || task.has_reductions() || task.has_scratch());
}

[[gnu::noinline]] void run_epilogue(Task& task, Where worker, Employer& employer) {
    Inspection* const inspection = task.inspection();
    if (inspection != nullptr) inspection->verify();
    if (task.must_fold()) fold(task, employer.surroundings);
    if (inspection != nullptr) inspection->after_folds();
    if (task.has_post()) {
        Extras& extras = *task.extras;
        const std::exception_ptr error = extras.post_takes_error ? employer.begin_post(task) : nullptr;
        try {
            if (!task.error || extras.post_takes_error) {
                Call call(task, worker);
                call.error = error;
                const ProgramCall program(employer.surroundings);
                extras.post(call);
                extras.error_is_handled = true;
            }
        } catch (...) {
            if (task.error.get() != std::current_exception()) task.failure = nullptr;
            task.error = std::current_exception();
        }
        extras.post.reset();
    }
    if (inspection != nullptr) task.extras->checking.inspection = nullptr;
    if (task.owns_callable()) task.callable.reset();
}

/// Tracing stays out of line, so that a task with none pays only the test.
[[gnu::noinline]] void run_traced(Task& task, Where worker, Employer& employer, bool is_epilogue) {
    const bool is_shown = !is_epilogue || task.has_post() || task.must_fold();
    const Clock::time_point start = is_shown ? Clock::now() : Clock::time_point();
    is_epilogue ? run_epilogue(task, worker, employer) : run_function(task, worker, employer.surroundings);
    if (is_shown) task.trace.tracer->ran(task, worker, is_epilogue, {start, Clock::now()});
}

} // namespace

bool execute(Task& task, Where worker, Employer& employer) noexcept {
    Frame frame{task, worker};
    Frame* const outer = std::exchange(Frame::innermost, &frame);
    bool is_last = true;
    bool is_finished = true;
    if (task.phase == Task::Phase::function) {
        const bool is_shared = is_split(task);
        // A task that follows others can be skipped after it was handed to the workers.
        const bool runs = is_shared || !task.error;
        // Placement compares this with its kernel's time.
        const bool is_timed = task.kernel != nullptr && task.booking.cost != nullptr;
        const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
        if (runs)
            task.has(Task::traced) ? run_traced(task, worker, employer, false)
                                   : run_function(task, worker, employer.surroundings);
        if (is_timed)
            task.seconds.fetch_add(std::chrono::duration<float>(Clock::now() - start).count(),
                                   std::memory_order_relaxed);
        is_last = !is_shared || task.runners.fetch_sub(1, std::memory_order_acq_rel) == 1;
        if (is_last && runs && (task.has_extras || task.has(Task::saw_stop))) judge_stop(task);
        if (is_last && runs) task.ran_on = worker.kind == Where::Kind::io ? Task::ran_on_io : worker.index;
        // Children may use what the callable owns, and the post comes after them and after the folds. Core sends
        // it back for that.
        is_finished = is_last && !task.has_spawned.load(std::memory_order_relaxed);
        // Core would free it too, but may hear of this task only after many more have run.
        if (is_finished && task.has_scratch()) task.extras->scratch.release();
        is_finished = is_finished && !task.has_reductions();
    }
    if (is_finished && task.needs_epilogue()) {
        frame.in_post = true;
        task.has(Task::traced) ? run_traced(task, worker, employer, true) : run_epilogue(task, worker, employer);
    }
    Frame::innermost = outer;
    return is_last;
}

void execute_kept(Task& child, Where worker, Employer& employer) noexcept {
    Frame frame{child, worker};
    Frame* const outer = std::exchange(Frame::innermost, &frame);
    if (child.has(Task::traced)) {
        run_traced(child, worker, employer, false);
    } else if (is_cancelled(child)) {
        keep_error(child, cancelled_error(child));
    } else {
        call_function(child, worker, employer.surroundings, child.has_locals);
    }
    if (child.has(Task::saw_stop)) judge_stop(child);
    Frame::innermost = outer;
}

} // namespace ceria::detail

#include "mpi/Rank.h"

#include "mpi/Collectives.h"
#include "mpi/Parcels.h"
#include "mpi/Runner.h"

#include <ceria/detail/Exit.h>
#include <ceria/detail/Foreign.h>

#include <fmt/core.h>

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <tuple>
#include <vector>

namespace ceria::mpi::detail {

namespace {

using Call = Journal::Call;

/// Cyclic blocks below this size get no huge pages, which would make a rank pay for its neighbours' blocks too.
constexpr std::size_t least_block_for_huge_pages = std::size_t{32} << 20;
constexpr std::size_t least_staggered_bytes = std::size_t{64} << 10;

/// How far into its memory an Array starts. Some processors take a load for one that depends on a recent store if the
/// low bits of their addresses agree, as they would throughout a loop from one page-aligned Array to another.
std::size_t stagger(std::uint64_t call) {
    return call % 16 * 45 * 128;
}

bool runs_nothing(const PendingTask& pending) {
    const std::optional<WorkItems>& items = pending.setting<WorkItems>();
    return items && std::ranges::count(items->global.sizes, 0) != 0;
}

/// The manager cannot see such an overlap once the reduction has been sent to a Buffer of its own.
std::optional<std::string> clash_with_reduction(std::span<const HeldArgument> arguments) {
    for (std::size_t later = 0; later < arguments.size(); ++later) {
        for (std::size_t earlier = 0; earlier < later; ++earlier) {
            const HeldArgument& a = arguments[earlier];
            const HeldArgument& b = arguments[later];
            if (a.array && b.array && (a.reducer || b.reducer) && Patch::of(a.argument).meets(Patch::of(b.argument)))
                return fmt::format("arguments {} and {} overlap, and one is a reduction", earlier + 1, later + 1);
        }
    }
    return std::nullopt;
}

} // namespace

Rank::Rank(TaskManager& manager, MPI_Comm comm)
    : manager_(manager), membership_(manager, [this] { close(false); }),
      exchange_(std::in_place, manager, comm, journal_), number_(exchange_->rank()), ranks_(exchange_->size()),
      transfers_(manager, *exchange_) {}

void Rank::check_call(std::span<const HeldArgument> arguments) {
    refuse_forked_child();
    if (!membership_.is_own_thread())
        throw UsageError("a Cluster takes calls only on the thread that made it, so not from a task: use manager()");
    if (mismatch_) std::rethrow_exception(mismatch_);
    if (!exchange_) throw UsageError("the Cluster was called after MPI_Finalize");
    if (Foreign::is_recording(manager_))
        throw UsageError("a Cluster's calls cannot be recorded, since each needs other transfers each time");
    for (const HeldArgument& held : arguments) {
        if (held.array && held.array->cluster != membership_.number())
            throw UsageError("a Cluster was given a Buffer of another Cluster");
    }
}

void Rank::note(const HeldArgument& held) {
    const Argument& argument = held.argument;
    if (held.array) {
        journal_.note(argument.mode, held.array->call, held.array->offset_of(argument.data), argument.count,
                      argument.type->scalar);
        if (argument.grid.ld != 0) journal_.note(argument.grid.cols, argument.grid.ld);
    } else if (argument.mode == Mode::value && argument.type->is_number) {
        // Only numbers go into the digest: a struct's padding may differ between ranks.
        std::uint64_t bits = 0;
        std::memcpy(&bits, held.value.data(), argument.type->size);
        journal_.note(argument.mode, bits);
    } else {
        journal_.note(argument.mode);
    }
}

Allocation Rank::allocate(const Layout& layout, std::size_t element, Place place) {
    check_call();
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(layout.count(), element, &bytes) || bytes > PTRDIFF_MAX)
        throw OutOfMemory(fmt::format("the process has no room for a Buffer of {} elements", layout.count()));
    // Blocks that take turns stay on page boundaries, so that they share no pages.
    const std::size_t turn = layout.turn() * element;
    const std::size_t lead = turn == 0 && bytes >= least_staggered_bytes ? stagger(journal_.calls()) : 0;
    const BufferRange<std::byte> local = range_of(manager_.allocate<std::byte>(lead + bytes).slice(lead, bytes));
    if (ranks_ > 1 && turn != 0 && turn < least_block_for_huge_pages) madvise(local.data, bytes, MADV_NOHUGEPAGE);

    journal_.note(element);
    for (const std::uint64_t word : layout.words()) journal_.note(word);
    journal_.finish(Call::allocate, place);
    return {std::make_shared<Array>(Array{layout, element, membership_.number(), journal_.calls(), local}), local.data};
}

int Rank::spawn(PendingTask& pending) {
    check_call(arguments_of(pending));
    const int runner = choose_rank(pending);

    journal_.note(runner, pending.job.command.value, pending.job.function ? pending.job.line : 0);
    if (const std::optional<WorkItems>& items = pending.setting<WorkItems>()) {
        const auto note_all = [&](auto... sizes) { journal_.note(sizes...); };
        std::apply(note_all, items->global.sizes);
        if (items->offset.dimensions != 0) std::apply(note_all, items->offset.sizes);
    }
    for (HeldArgument& held : arguments_of(pending)) {
        note(held);
        if (held.array) held.argument.buffer = held.array->local.buffer.get();
    }
    journal_.finish(Call::spawn, {pending.job.file, pending.job.line});

    spawn_or_abort([&] {
        for (const HeldArgument& held : arguments_of(pending)) {
            if (is_distributed(held, Mode::in) && held.array->owner_of_block_with(held.argument) != runner)
                fetch(*held.array, Patch::of(held.argument), runner, Senders::any_holders);
        }
        transfers_.flush();
        for (const HeldArgument& held : arguments_of(pending)) {
            if (!held.array || !is_output(held.argument)) continue;
            Directory& directory = held.array->directory;
            const Patch output = Patch::of(held.argument);
            const bool keeps_marks = held.reducer || runs_nothing(pending);
            held.array->for_each_run(output, [&](std::size_t begin, std::size_t end, int) {
                keeps_marks ? directory.amend(begin, end, now()) : directory.write(begin, end, now());
            });
            if (held.reducer && runner != number_ && held.array->owner_at(output.data) == number_)
                transfers_.fold_share(route(*held.array, runner, number_), output, held.reducer);
        }
        if (runner == number_) run_here(pending);
    });
    return runner;
}

/// Notes that `reader` gets a valid copy, and has this rank's half of the transfers wait for `Transfers::flush`.
void Rank::fetch(Array& array, const Patch& patch, int reader, Senders senders) {
    Parcels parcels(array, patch);
    array.for_each_run(patch, [&](std::size_t begin, std::size_t end, int owner) {
        if (owner == reader) return;
        for (const Directory::Stale& stale : array.directory.stale(begin, end, reader, now())) {
            array.directory.copy(stale.begin, stale.end, reader, reader == number_);
            const int sender = senders == Senders::owners ? owner : stale.source.value_or(owner);
            if (sender == number_ || reader == number_) parcels.add(stale, sender);
        }
    });
    for (const auto& [sender, bytes] : parcels.all()) transfers_.move(route(array, sender, reader), bytes, bytes);
}

void Rank::run_here(PendingTask& pending) {
    // What the task reduces for another rank goes to a Buffer of its own, and is then sent.
    struct Share {
        Transfers::Route route;
        Patch bytes;
    };
    std::vector<Share> shares;
    const std::optional<std::string> clash = clash_with_reduction(arguments_of(pending));
    for (HeldArgument& held : arguments_of(pending)) {
        Argument& argument = held.argument;
        if (!is_distributed(held, Mode::reduce)) continue;
        const int owner = held.array->owner_at(argument.data);
        if (owner == number_) continue;
        const auto room = transfers_.make_identity(held.reducer, argument.count, argument.type->size);
        shares.push_back(
            {route(*held.array, number_, owner), Patch::of(argument).packed_at(room.data, room.buffer.get())});
        held.handle = room.buffer;
        argument.data = room.data;
        argument.buffer = room.buffer.get();
        if (argument.grid.ld != 0) argument.grid = {argument.grid.rows, argument.grid.cols, argument.grid.cols};
    }

    const std::string name = name_of(pending);
    try {
        if (clash) throw ArgumentError(fmt::format("{}: {}", describe(pending), *clash));
        HTask task = manager_.create_task(std::move(pending.job), pending.arguments);
        const auto pass_on = [&](const auto& setting) {
            if (setting) task.set(*setting);
        };
        std::apply([&](const auto&... settings) { (pass_on(settings), ...); }, pending.settings);
        task.spawn();
    } catch (...) {
        // The other ranks have not seen this, and go on. So it must reach them as a failure does.
        fail_in_place_of(pending, name, std::current_exception());
    }
    for (const Share& share : shares) transfers_.send_share(share.route, share.bytes);
}

void Rank::fail_in_place_of(const PendingTask& pending, const std::string& name, const std::exception_ptr& error) {
    transfers_.fail(pending.job, name, error, Patch{}.as(Mode::overwrite));
    for (const HeldArgument& held : arguments_of(pending)) {
        if (!is_output(held.argument)) continue;
        Argument output = held.argument;
        output.mode = Mode::inout;
        try {
            transfers_.fail(pending.job, name, error, output);
        } catch (const Error&) {
            // The rank's own memory may be what the manager has refused, as under a live view.
            if (held.array) throw;
        }
    }
}

void Rank::drop_copies(const HeldArgument& range, Place place) {
    check_call({&range, 1});
    note(range);
    journal_.finish(Call::drop_copies, place);
    if (range.argument.count == 0) return;
    Array& array = *range.array;
    spawn_or_abort([&] {
        array.for_each_run(Patch::of(range.argument), [&](std::size_t begin, std::size_t end, int) {
            if (array.directory.forget(begin, end)) transfers_.discard(array.patch(begin, end));
        });
    });
}

void Rank::wait_all(Place place) {
    check_call();
    journal_.finish(Call::wait_all, place);
    settle();
}

std::vector<TaskFailure> Rank::wait_here() {
    try {
        manager_.wait_all();
    } catch (...) {
        std::vector<TaskFailure> failures = manager_.failures();
        if (failures.empty()) throw; // The wait itself was refused.
        return failures;
    }
    return {};
}

/// The ranks compare their calls before any waits for its tasks, since those may need a message that nobody sends.
void Rank::settle(Exchange::Clock::time_point deadline) {
    Exchange& exchange = *exchange_;
    const std::optional<bool> agree = all_have(exchange, journal_.digest(), deadline);
    if (agree != true) {
        exchange.give_up();
        static_cast<void>(wait_here());
        if (!agree) return exchange.desert();
        exchange.drain();
        mismatch_ = std::make_exception_ptr(Mismatch(explain_mismatch(exchange, journal_)));
        exchange.end_watch();
        std::rethrow_exception(mismatch_);
    }
    journal_.note_agreement();

    const std::vector<TaskFailure> failures = wait_here();
    exchange.flush();
    const bool had_failed = std::exchange(has_failed_, true);
    throw_first_failure(exchange, failures);
    has_failed_ = had_failed;
    if (!has_failed_) sound_ = journal_.calls();
}

void Rank::close(bool is_failing) {
    if (!exchange_) return;
    // The last wait might never end: the Cluster's thread may be in a wait of its own, or a task may be the caller.
    if (is_exiting_off_main_thread() && (!membership_.is_own_thread() || has_exit_stranded_tasks()))
        abort_job("exit was called off the main thread while its Cluster was running");
    std::exception_ptr error;
    try {
        journal_.finish(Call::end, Place::here());
        if (!mismatch_) settle(is_failing ? Exchange::Clock::now() + patience : Exchange::Clock::time_point::max());
    } catch (...) {
        error = std::current_exception();
    }
    exchange_->end_watch();
    last_traffic_ = exchange_->traffic();
    exchange_.reset();
    if (error && !is_failing) std::rethrow_exception(error);
}

} // namespace ceria::mpi::detail

#include "schedule/Lender.h"

#include "schedule/Skipping.h"

#include <ceria/Error.h>

#include <algorithm>
#include <memory>
#include <utility>

namespace ceria::detail {

bool Lender::start(Task& task) {
    Loan& loan = *task.as<role::Own>()->loan;
    if (loan.is_made || loan.has_ended) return true;
    skip_if_marked(graph_, task);
    try {
        return task.error || try_to_lend(task, loan);
    } catch (const Error&) {
        task.error = std::current_exception();
        return true;
    }
}

bool Lender::open_device(Task& task, const Loan& loan) {
    if (roster_.holds_back(task) || !roster_.has_device_for(task)) return false;
    Programs& programs = roster_.proxies()[loan.device]->programs;
    programs.retry(*task.kernel, task, Setback::Need::vital);
    if (programs.is_ready(*task.kernel)) return true;
    programs.await(*task.kernel, task);
    return false;
}

bool Lender::try_to_lend(Task& task, Loan& loan) {
    if (!open_device(task, loan)) return false;
    if (task.node.chain != loan.device && task.node.wait_for_predecessors()) return false;
    const Access& access = task.accesses.front();
    if (loan.adopted) {
        lend(task, loan, directory_.make_anchor(*access.space, loan.device, *loan.adopted));
        return true;
    }

    // Another device's download could land after a later one of this device's.
    const auto must_reach_host = [&](std::size_t /*argument*/, const Segment& segment) {
        return Directory::holder_on(segment, loan.device) == nullptr ||
               (access.writes && segment.residence.source != loan.device && directory_.is_arriving(segment));
    };
    if (!mover_.gather(task, must_reach_host)) return false;

    const Demand demand{access.region(), access.first, &access.space->memory,
                        access.space,    Use::update,  loan.alignment};
    Copy* const copy = directory_.find_copy(demand, loan.device);
    const auto is_in_copy = [&](const Segment& segment) { return copy != nullptr && Directory::holds(*copy, segment); };
    if (all_segments_of(access, is_in_copy)) {
        lend(task, loan, *copy);
        return true;
    }
    // A move within the device would not follow the kernel that writes its source.
    const auto is_settled = [&](const Segment& segment) { return is_in_copy(segment) || directory_.is_home(segment); };
    if (!all_segments_of(access, is_settled) && task.node.wait_for_predecessors()) return false;
    return stock_and_lend(task, loan, demand);
}

/// The task then waits for that list, which may be reading the host's bytes. The loan does not.
bool Lender::stock_and_lend(Task& task, Loan& loan, const Demand& demand) {
    DeviceProxy& proxy = *roster_.proxies()[loan.device];
    if (!proxy.has_room()) {
        proxy.wait_for_room(task);
    } else if (proxy.stock(task, demand, [](const Segment& /*segment*/) { return true; })) {
        lend(task, loan, *directory_.find_copy(demand, loan.device));
    }
    return false;
}

void Lender::lend(Task& task, Loan& loan, Copy& copy) {
    const Access& access = task.accesses.front();
    DeviceProxy& proxy = *roster_.proxies()[loan.device];
    ++copy.pins;
    ++copy.loans;
    copy.was_on_loan = true;
    loan.space = access.space;
    loan.region = access.region();
    loan.writes = access.writes;
    loan.copy = &copy;
    loan.address = copy.at(access.begin());
    note_written(loan);

    // A task that only reads the bytes too is no predecessor, but its list may be the one that brings them.
    loan.list = task.node.unfinished != 0 ? proxy.latest_list() : copy.used_at;
    proxy.hurry(loan.list);

    // All that it follows is in earlier lists than its successors will be, so any stale command will do for them.
    task.node.device = static_cast<std::int16_t>(loan.device);
    task.node.commands.assign(1, 0);
    task.node.is_listed = true;
    lane_.note_listed(task);
    set_awaited(loan, false);
    loan.is_made = true;
    dispatcher_.wake_waiters(&task);
}

void Lender::set_awaited(Loan& loan, bool is_awaited) {
    // Until Core has heard of the device, that has no lists to hurry.
    if (loan.is_awaited == is_awaited || loan.device >= roster_.proxies().size()) return;
    loan.is_awaited = is_awaited;
    unsigned& count = roster_.proxies()[loan.device]->awaited_loans;
    is_awaited ? ++count : --count;
}

void Lender::note_written(const Loan& loan) {
    if (!loan.writes) return;
    graph_.ledgers().close(*loan.space);
    for_each_segment(loan.space->memory.cover(loan.region), loan.region,
                     [&](Segment& segment) { directory_.write(segment, *loan.copy, 0); });
}

void Lender::unpin(Loan& loan) {
    --loan.copy->loans;
    directory_.unpin(*std::exchange(loan.copy, nullptr));
    roster_.proxies()[loan.device]->unpinned_by_peer();
}

void Lender::end(Loan& loan, const std::exception_ptr& error) {
    loan.has_ended = true;
    set_awaited(loan, false);
    if (loan.copy == nullptr) return;
    // Again, since the bytes may have been downloaded meanwhile, as they are before a task with a timeout.
    note_written(loan);
    if (error && loan.writes) {
        const std::shared_ptr<Failure> loss = loss_by("the end of a view on a device", error);
        for_each_segment(loan.space->memory.cover(loan.region), loan.region,
                         [&](Segment& segment) { graph_.marks().mark(segment, loss); });
    }
    roster_.proxies()[loan.device]->follow_program();
    unpin(loan);
}

void Lender::end_for_good(Loan& loan) {
    loan.has_ended = true;
    graph_.ledgers().close(*loan.space);
    loan.space->memory.for_each([&](Segment& segment) { directory_.abandon(segment); });
    unpin(loan);
}

} // namespace ceria::detail

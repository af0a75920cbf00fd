#include "graph/Failure.h"

#include "graph/Task.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <new>
#include <tuple>
#include <typeinfo>

namespace ceria::detail {

namespace {

template <class Wanted>
Failure* first_cause(const FailureLog::Failures& failures, Wanted wanted) {
    const auto rank = [](Failure& failure) {
        return std::tuple(failure.root().is_cancellation, failure.cause != nullptr, failure.order);
    };
    Failure* first = nullptr;
    for (const std::shared_ptr<Failure>& failure : failures) {
        if (wanted(*failure) && (first == nullptr || rank(*failure) < rank(*first))) first = failure.get();
    }
    return first;
}

template <class... E>
bool is_one_of(const std::type_info& type) {
    return ((type == typeid(E)) || ...);
}

} // namespace

bool is_cerias_own(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const Error& own) {
        return is_one_of<Error, UsageError, ArgumentError, BuildError, DeviceError, NoWorker, OutOfMemory, Timeout,
                         Cancelled>(typeid(own));
    } catch (...) {
        return false;
    }
}

std::exception_ptr with_context(const std::string& context, const HeldError& error) {
    const std::string message = fmt::format("{}: {}", context, error.message());
    try {
        std::rethrow_exception(error.get());
    } catch (const BuildError&) {
        return std::make_exception_ptr(BuildError(message));
    } catch (const OutOfMemory&) {
        return std::make_exception_ptr(OutOfMemory(message));
    } catch (const std::bad_alloc&) {
        return std::make_exception_ptr(OutOfMemory(context + ": the process is out of memory"));
    } catch (...) {
        return std::make_exception_ptr(DeviceError(message));
    }
}

std::exception_ptr first_error(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const Skipped& skipped) {
        return skipped.cause();
    } catch (...) {
        return error;
    }
}

std::string quote(const Failure& failure) {
    const std::string& message = failure.error.message();
    // Ceria's own messages already start with the task.
    return message.starts_with(failure.task) ? message : fmt::format("{}: {}", failure.task, message);
}

std::exception_ptr skipped_error(const Task& task, const Failure& cause) {
    return std::make_exception_ptr(
        Skipped(fmt::format("{} was skipped after the failure of {}", describe(task), quote(cause)),
                first_error(cause.error.get())));
}

void FailureLog::add(std::shared_ptr<Failure> failure) {
    if (failures_.size() >= prune_at_) {
        // The next wait still has this one to throw.
        const Failure* const first = first_unseen(failures_);
        std::erase_if(failures_, [&](const std::shared_ptr<Failure>& old) {
            const bool is_harmless = old->is_lifted() || (old->root().is_cancellation && old->marked.empty());
            return old->is_seen || (is_harmless && old.get() != first);
        });
        prune_at_ = std::max(kept_when_known, 2 * failures_.size());
    }
    failures_.push_back(std::move(failure));
}

FailureLog::Failures FailureLog::take(std::uint64_t last_epoch) {
    const auto later = std::partition(failures_.begin(), failures_.end(),
                                      [&](const auto& failure) { return failure->epoch <= last_epoch; });
    Failures taken(std::make_move_iterator(failures_.begin()), std::make_move_iterator(later));
    failures_.erase(failures_.begin(), later);
    std::sort(taken.begin(), taken.end(), [](const auto& a, const auto& b) { return a->order < b->order; });
    return taken;
}

Failure* FailureLog::first_unseen(const Failures& failures, bool counts_cancellations) {
    return first_cause(failures, [&](Failure& failure) {
        return !failure.is_seen && (counts_cancellations || !failure.root().is_cancellation);
    });
}

Failure* FailureLog::first_unknown(const Failures& failures) {
    return first_cause(failures, [](Failure& failure) {
        return !failure.is_seen && !failure.root().is_known && !failure.root().is_cancellation;
    });
}

} // namespace ceria::detail

#pragma once

#include "graph/Family.h"
#include "graph/HeldError.h"
#include "graph/SkipChain.h"

#include <ceria/Error.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace ceria::detail {

struct Group;
struct Scope;
struct Task;

/// The record of a task that failed or was skipped. The bytes that it was due to write point at it as their mark.
struct Failure {
    struct Range {
        std::uintptr_t begin;
        std::uintptr_t end;
        std::weak_ptr<Scope> scope; ///< The children among whom the bytes are marked. Empty for the program's tasks.
    };
    static constexpr std::uint64_t never = UINT64_MAX;

    std::string task; ///< As `describe` gives it.
    HeldError error;
    std::shared_ptr<Failure> cause;    ///< For a skipped task, the failure at the start of the chain.
    std::shared_ptr<Failure> original; ///< If it only stands for that mark among a bundle's members.
    SkipChain::Id link = 0;            ///< For a skipped task, its place in its cause's `skipped`.
    SpawnOrder order;
    std::uint64_t epoch = 0;

    // Its marks on lent memory.
    std::vector<Range> marked;
    std::uint64_t lifted_from = never;  ///< From this serial on, they hold only for the tasks of `keeper`.
    std::uint64_t cleared_from = never; ///< From this one on, they hold for no task.
    Group* keeper = nullptr;

    bool is_loss = false; ///< It is no task's: a device lost the bytes, and the next task due to write them reports it.
    bool is_seen = false; ///< No wait but its own task's need throw it.

    // These count on a cause.
    SkipChain skipped;
    bool is_cancellation = false; ///< The program asked for it.
    /// A wait has thrown it or a `Skipped` that quotes it, so neither is worth ending the process for.
    bool is_known = false;
    bool is_told = false; ///< A wait or a post has been given either, or it is a cancellation.
    /// Until then, the failures of its chain whose end the program has been shown.
    std::vector<std::weak_ptr<Failure>> shown;

    [[nodiscard]] bool is_lifted() const { return lifted_from != never; }
    [[nodiscard]] bool is_cleared() const { return cleared_from != never; }
    [[nodiscard]] Failure& root() { return cause ? *cause : *this; }
    [[nodiscard]] TaskFailure report() const { return {task, error.message(), error.get()}; }
};

/// The mark for bytes that are lost through no task's failure. `cause` stands where a task's description would.
inline std::shared_ptr<Failure> loss_by(std::string cause, HeldError error) {
    auto loss = std::make_shared<Failure>();
    loss->is_loss = true;
    loss->task = std::move(cause);
    loss->error = std::move(error);
    return loss;
}

inline const std::shared_ptr<Failure>& root_of(const std::shared_ptr<Failure>& failure) {
    return failure->cause ? failure->cause : failure;
}

template <class E>
bool is_a(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const E&) {
        return true;
    } catch (...) {
        return false;
    }
}

/// Whether its type is one of Ceria's errors itself, and not one that the program derived.
bool is_cerias_own(const std::exception_ptr& error);

/// A device's error with `context` before its message. Any but a `BuildError` or `OutOfMemory` becomes a `DeviceError`.
std::exception_ptr with_context(const std::string& context, const HeldError& error);

/// The error itself, or the cause of a `Skipped`, which a task can fail with if a child or a view threw it.
std::exception_ptr first_error(const std::exception_ptr& error);

/// The task that failed and its message, for another message.
std::string quote(const Failure& failure);

/// The `Skipped` for a task that depends on `cause`.
std::exception_ptr skipped_error(const Task& task, const Failure& cause);

/// The failures of a group, of a task's children, or of the tasks outside groups, until a wait reports them.
class FailureLog {
public:
    using Failures = std::vector<std::shared_ptr<Failure>>;

    void add(std::shared_ptr<Failure> failure);
    [[nodiscard]] bool is_empty() const { return failures_.empty(); }

    /// Removes the failures up to an epoch, and returns them in spawn order.
    Failures take(std::uint64_t last_epoch = UINT64_MAX);

    /// The one that a wait throws: the first unseen task that failed by itself, else the first unseen skipped one.
    /// Chains that start at a cancellation come after all others.
    static Failure* first_unseen(const Failures& failures, bool counts_cancellations = true);
    /// As `first_unseen`, leaving out chains whose cause `is_known` or is a cancellation.
    static Failure* first_unknown(const Failures& failures);

private:
    /// A program that waits only on handles never empties the log, so past this size it drops what the program knows.
    static constexpr std::size_t kept_when_known = 4096;

    Failures failures_;
    std::size_t prune_at_ = kept_when_known;
};

} // namespace ceria::detail

#pragma once

#include "mpi/Array.h"
#include "mpi/Exchange.h"
#include "mpi/Journal.h"
#include "mpi/Process.h"
#include "mpi/Transfers.h"

#include <ceria/mpi/Cluster.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ceria::mpi::detail {

/// What one rank does for each call of its Cluster. A call that it refuses is refused on every rank, and has no effect.
class Rank {
public:
    Rank(TaskManager& manager, MPI_Comm comm);

    [[nodiscard]] int number() const { return number_; }
    [[nodiscard]] int ranks() const { return ranks_; }
    [[nodiscard]] TaskManager& manager() const { return manager_; }
    [[nodiscard]] Traffic traffic() const { return exchange_ ? exchange_->traffic() : last_traffic_; }

    Allocation allocate(const Layout& layout, std::size_t element, Place place);
    int spawn(PendingTask& pending);
    void drop_copies(const HeldArgument& range, Place place);
    void scatter(Bytes source, const Load& target, int root, Place place);
    void gather(const Load& source, std::span<std::byte> target, std::optional<int> root, Place place);
    void wait_all(Place place);
    /// The last wait. A rank that `is_failing` does not wait long for the others to come to theirs.
    void close(bool is_failing);

    [[nodiscard]] bool is_own_thread() const { return membership_.is_own_thread(); }

    Arguments spare_arguments; ///< Empty. Its room serves the next task, which then allocates nothing.

private:
    void check_call(std::span<const HeldArgument> arguments = {});
    void note(const HeldArgument& held);
    void note(const Load& load);
    [[nodiscard]] Directory::Moment now() const { return {journal_.calls(), sound_}; }
    [[nodiscard]] Transfers::Route route(const Array& array, int from, int to) const {
        return {from, to, array.element, journal_.digest()};
    }

    enum class Senders : std::uint8_t { owners, any_holders };
    void fetch(Array& array, const Patch& patch, int reader, Senders senders);
    /// Why the root cannot scatter `source`, or null.
    [[nodiscard]] std::exception_ptr fault_in(Bytes source, std::size_t count, std::size_t element, Place place);
    void run_here(PendingTask& pending);
    /// Marks the outputs of a task that the manager has refused, and leaves them as they are.
    void fail_in_place_of(const PendingTask& pending, const std::string& name, const std::exception_ptr& error);

    /// Once a call is in the journal, the other ranks count on this one's transfers.
    template <class Spawn>
    static void spawn_or_abort(Spawn spawn) {
        abort_on_error("it could not spawn a transfer", spawn);
    }

    void settle(Exchange::Clock::time_point deadline = Exchange::Clock::time_point::max());
    [[nodiscard]] std::vector<TaskFailure> wait_here();

    TaskManager& manager_;
    Membership membership_;
    Journal journal_;
    std::optional<Exchange> exchange_; ///< Until it is closed.
    int number_;
    int ranks_;
    Transfers transfers_;
    std::uint64_t sound_ = 0; ///< The number of calls up to the last wait before any failure.
    bool has_failed_ = false;
    std::exception_ptr mismatch_;
    Traffic last_traffic_;
};

} // namespace ceria::mpi::detail

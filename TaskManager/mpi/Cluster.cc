#include <ceria/mpi/Cluster.h>

#include "mpi/Rank.h"

#include <fmt/core.h>

#include <exception>

namespace ceria::mpi {

namespace detail {

std::size_t count_blocks(const Array* array) {
    return array == nullptr ? 0 : array->layout.blocks();
}

Stretch find_block(const Array* array, std::size_t index) {
    if (array != nullptr && index < array->layout.blocks()) return array->layout.block(index);
    throw UsageError(fmt::format("there is no block {} in a Buffer of {} blocks", static_cast<std::ptrdiff_t>(index),
                                 count_blocks(array)));
}

int find_owner(const Array* array, Stretch slice, std::size_t index) {
    if (index < slice.count) return array->layout.holding(slice.first + index).owner;
    throw UsageError(fmt::format("there is no element {} in a Buffer of {} elements",
                                 static_cast<std::ptrdiff_t>(index), slice.count));
}

} // namespace detail

Cluster::Cluster(MPI_Comm comm)
    : own_manager_(std::make_unique<TaskManager>(share_machine(comm))),
      rank_(std::make_unique<detail::Rank>(*own_manager_, comm)), exceptions_at_start_(std::uncaught_exceptions()) {}

Cluster::Cluster(TaskManager& manager, MPI_Comm comm) : exceptions_at_start_(std::uncaught_exceptions()) {
    detail::require_mpi(comm);
    rank_ = std::make_unique<detail::Rank>(manager, comm);
}

Cluster::~Cluster() noexcept(false) { // NOLINT(bugprone-exception-escape): throwing is its contract
    if (detail::is_forked_child()) {
        // Their threads are the parent's, so destroying them would wait for ever.
        static_cast<void>(rank_.release());
        static_cast<void>(own_manager_.release());
        return;
    }
    rank_->close(std::uncaught_exceptions() > exceptions_at_start_);
}

int Cluster::rank() const {
    return rank_->number();
}

int Cluster::size() const {
    return rank_->ranks();
}

TaskManager& Cluster::manager() const {
    return rank_->manager();
}

Traffic Cluster::traffic() const {
    detail::refuse_forked_child();
    return rank_->traffic();
}

void Cluster::wait_all(detail::Place place) {
    rank_->wait_all(place);
}

detail::Allocation Cluster::allocate_array(std::size_t count, std::size_t element, Distribution distribution,
                                           detail::Place place) {
    return rank_->allocate({count, distribution, size()}, element, place);
}

detail::Allocation Cluster::allocate_tiles(const detail::Tiling& tiling, std::size_t element, Shape grid,
                                           detail::Place place) {
    return rank_->allocate({tiling, grid, size()}, element, place);
}

void Cluster::scatter_bytes(detail::Bytes source, const detail::Load& target, int root, detail::Place place) {
    rank_->scatter(source, target, root, place);
}

void Cluster::gather_bytes(const detail::Load& source, std::span<std::byte> target, std::optional<int> root,
                           detail::Place place) {
    rank_->gather(source, target, root, place);
}

void Cluster::drop(const detail::HeldArgument& range, detail::Place place) {
    rank_->drop_copies(range, place);
}

} // namespace ceria::mpi

#pragma once

#include <mpi.h>

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace ceria::mpi::detail {

/// MPI's unfinished requests, each with a `Purpose` that owns its memory. One call of MPI tests them all.
template <class Purpose>
class Requests {
public:
    /// Returns the place for the request, which the caller starts at once.
    MPI_Request* add(Purpose purpose) {
        purposes_.push_back(std::move(purpose));
        return &requests_.emplace_back(MPI_REQUEST_NULL);
    }

    /// Removes those that have ended, and calls `end` with the purpose of each.
    template <class End>
    void take_ended(End end) {
        if (requests_.empty()) return;
        indices_.resize(requests_.size());
        int count = 0;
        MPI_Testsome(static_cast<int>(size()), requests_.data(), &count, indices_.data(), MPI_STATUSES_IGNORE);
        if (count <= 0) return;
        for (const int index : std::span(indices_).first(count)) end(purposes_[index]);
        std::size_t kept = 0;
        for (std::size_t i = 0; i < size(); ++i) {
            if (requests_[i] != MPI_REQUEST_NULL) std::swap(purposes_[kept++], purposes_[i]);
        }
        purposes_.resize(kept);
        std::erase(requests_, MPI_REQUEST_NULL);
    }

    /// Forgets them all, and never frees the memory that MPI may still use.
    void abandon() {
        static_cast<void>(new std::vector<Purpose>(std::exchange(purposes_, {})));
        requests_.clear(); // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): that is its job
    }

    [[nodiscard]] std::size_t size() const { return requests_.size(); }

private:
    std::vector<MPI_Request> requests_;
    std::vector<Purpose> purposes_;
    std::vector<int> indices_;
};

} // namespace ceria::mpi::detail

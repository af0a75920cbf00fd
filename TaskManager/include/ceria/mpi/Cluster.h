#pragma once

#include <ceria/Config.h>
#include <ceria/TaskManager.h>
#include <ceria/detail/Export.h>
#include <ceria/mpi/Buffer.h>
#include <ceria/mpi/Distribution.h>
#include <ceria/mpi/Error.h>
#include <ceria/mpi/Matrix.h>
#include <ceria/mpi/Task.h>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace ceria::mpi {

namespace detail {

/// Where the program made a call.
struct Place {
    static Place here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }

    const char* file;
    int line;
};

/// What `scatter` or `gather` moves: a run of an Array's elements, or a whole matrix.
struct Load {
    HeldArgument elements;
    std::optional<Tiling> tiling = {};
};

/// A new Array, and where its elements are on this rank.
struct Allocation {
    std::shared_ptr<Array> array;
    void* data = nullptr;
};

} // namespace detail

/// The default Config, with this rank's share of its machine's cores and devices. All the ranks of `comm` call it.
///
/// What a `CERIA_` variable sets is left as it is. If Open MPI's default binding would leave cores idle, that is
/// lifted for the calling thread and those that it starts. It starts MPI as a Cluster does.
[[nodiscard]] CERIA_API Config share_machine(MPI_Comm comm = MPI_COMM_WORLD);

/// What one rank has sent and received: the messages of elements, and their bytes. Those that it passes on count too.
struct Traffic {
    std::uint64_t messages_sent = 0;     ///< To all other ranks together.
    std::uint64_t bytes_sent = 0;        ///< In those messages.
    std::uint64_t messages_received = 0; ///< From all other ranks together.
    std::uint64_t bytes_received = 0;    ///< In those messages.
};

/// Runs tasks across the ranks of a communicator, as if one at a time in the order of their `spawn`.
///
/// Every rank makes the same calls in the same order, on the thread that made the Cluster. Only `rank`, `size`,
/// `manager` and `traffic` are free of that rule.
class CERIA_API Cluster {
public:
    /// Makes a manager with `share_machine(comm)`. If the program has not started MPI, this does, and it is finalised
    /// at exit. Throws `UsageError` if the program started it with less than `MPI_THREAD_SERIALIZED`.
    explicit Cluster(MPI_Comm comm = MPI_COMM_WORLD);
    /// Uses the program's manager, which outlives it and serves no other Cluster meanwhile.
    explicit Cluster(TaskManager& manager, MPI_Comm comm = MPI_COMM_WORLD);
    Cluster(const Cluster&) = delete;
    Cluster& operator=(const Cluster&) = delete;
    /// Does as `wait_all`, but throws nothing if an exception is already unwinding, or after a `Mismatch`.
    ~Cluster() noexcept(false);

    /// This process's rank in the communicator.
    [[nodiscard]] int rank() const;
    /// The number of ranks.
    [[nodiscard]] int size() const;

    /// This rank's manager: for registering commands, and for tasks on the rank's own memory.
    [[nodiscard]] TaskManager& manager() const;

    /// A Buffer of `count` elements whose bytes are all zero. A rank takes memory only for the pages that it uses.
    template <class T>
    [[nodiscard]] Buffer<T> allocate(std::size_t count, Distribution distribution = blocks(),
                                     detail::Place place = detail::Place::here()) {
        return wrap<T>(allocate_array(count, sizeof(T), distribution, place), count);
    }

    /// A Matrix of zeros. Tile (i, j) belongs to rank `i % grid.rows * grid.cols + j % grid.cols`. The grid has
    /// `size()` ranks, and by default is the squarest that does.
    template <class T>
    [[nodiscard]] Matrix<T> allocate_matrix(Shape shape, Shape tile, Shape grid = {},
                                            detail::Place place = detail::Place::here()) {
        const detail::Tiling tiling{shape, tile};
        return {wrap<T>(allocate_tiles(tiling, sizeof(T), grid, place), tiling.elements()), tiling};
    }

    /// As `TaskManager::create_task`, with distributed elements among the arguments.
    ///
    /// Any other range is the memory of the rank that runs the task, and is never sent. A task that writes such a range
    /// must have `set_rank`. Numbers are the same on every rank; what a callable captures need not be.
    template <class... Given>
    [[nodiscard]] Task create_task(detail::Job job, const Given&... arguments) {
        Task task(*rank_, std::move(job), detail::spare_arguments(*rank_));
        task.pending_.hold(arguments...);
        return task;
    }
    /// The same, with a list of arguments that was made at run time.
    [[nodiscard]] Task create_task(detail::Job job, Arguments arguments) {
        return {*rank_, std::move(job), std::move(arguments)};
    }

    /// Waits for the tasks of every rank's manager, outside groups. Then it throws on all of them or on none:
    /// `Mismatch` if their calls have differed, else `RankError` if a task has failed since the last wait.
    void wait_all(detail::Place place = detail::Place::here());

    /// Overwrites `target` with the root's `source`, then does as `wait_all`. The other ranks' `source` is not looked
    /// at. One of the wrong size, or in a Buffer, is a failure of the root.
    template <class T>
    void scatter(std::span<const std::type_identity_t<T>> source, const Buffer<T>& target, int root = 0,
                 detail::Place place = detail::Place::here()) {
        scatter_bytes(std::as_bytes(source), {overwrite(target)}, root, place);
    }
    /// As for a Buffer, from a row-major `source`.
    template <class T>
    void scatter(std::span<const std::type_identity_t<T>> source, const Matrix<T>& target, int root = 0,
                 detail::Place place = detail::Place::here()) {
        scatter_bytes(std::as_bytes(source), {overwrite(target.elements_), target.tiling_}, root, place);
    }

    /// Does as `wait_all`, and returns the elements on the root and none on the other ranks. Elements that a failure
    /// has marked are a `RankError`.
    template <class T>
    [[nodiscard]] std::vector<T> gather(const Buffer<T>& source, int root = 0,
                                        detail::Place place = detail::Place::here()) {
        return collect<T>({in(source)}, source.size(), root, place);
    }
    /// As for a Buffer, with a row-major result.
    template <class T>
    [[nodiscard]] std::vector<T> gather(const Matrix<T>& source, int root = 0,
                                        detail::Place place = detail::Place::here()) {
        return collect<T>({in(source.elements_), source.tiling_}, source.shape().rows * source.shape().cols, root,
                          place);
    }

    /// As `gather`, but every rank gets the elements. It is how all of them learn the result of a reduction.
    template <class T>
    [[nodiscard]] std::vector<T> all_gather(const Buffer<T>& source, detail::Place place = detail::Place::here()) {
        return collect<T>({in(source)}, source.size(), std::nullopt, place);
    }

    /// Frees other ranks' copies of a Buffer, a slice or a tile, once the tasks spawned so far have read them. It does
    /// not wait. A later task that needs the elements has them sent again.
    template <detail::Distributed R>
    void drop_copies(const R& range, detail::Place place = detail::Place::here()) {
        drop(in(range), place);
    }

    /// What this rank has sent and received. It includes every transfer before the latest wait.
    [[nodiscard]] Traffic traffic() const;

private:
    template <class T>
    static Buffer<T> wrap(detail::Allocation made, std::size_t count) {
        detail::check_buffer_element<T>();
        static_assert(!std::is_const_v<T>, "A distributed Buffer's elements cannot be const.");
        static_assert(alignof(T) <= 128, "A distributed element may be aligned to 128 bytes at most.");
        static_assert(sizeof(T) < std::size_t{1} << 30, "A distributed element must be smaller than 1 GiB.");
        return detail::Insider::make<Buffer<T>>(std::move(made.array), static_cast<T*>(made.data),
                                                detail::Stretch{0, count});
    }

    /// With no root, every rank gets the elements.
    template <class T>
    std::vector<T> collect(const detail::Load& source, std::size_t count, std::optional<int> root,
                           detail::Place place) {
        static_assert(!std::is_same_v<T, bool>, "A std::vector<bool> is no array: use std::uint8_t.");
        std::vector<T> elements(root.value_or(rank()) == rank() ? count : 0);
        if constexpr (!std::is_same_v<T, bool>)
            gather_bytes(source, std::as_writable_bytes(std::span(elements)), root, place);
        return elements;
    }

    detail::Allocation allocate_array(std::size_t count, std::size_t element, Distribution distribution,
                                      detail::Place place);
    detail::Allocation allocate_tiles(const detail::Tiling& tiling, std::size_t element, Shape grid,
                                      detail::Place place);
    void scatter_bytes(detail::Bytes source, const detail::Load& target, int root, detail::Place place);
    void gather_bytes(const detail::Load& source, std::span<std::byte> target, std::optional<int> root,
                      detail::Place place);
    void drop(const detail::HeldArgument& range, detail::Place place);

    std::unique_ptr<TaskManager> own_manager_;
    std::unique_ptr<detail::Rank> rank_;
    int exceptions_at_start_;
};

} // namespace ceria::mpi

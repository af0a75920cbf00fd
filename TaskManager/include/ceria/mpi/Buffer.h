#pragma once

#include <ceria/Arguments.h>
#include <ceria/Buffer.h>
#include <ceria/Reduce.h>
#include <ceria/Tile.h>
#include <ceria/detail/Export.h>

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace ceria::mpi {

namespace detail {

using namespace ceria::detail;

/// A run of an Array's elements.
struct Stretch {
    std::size_t first = 0;
    std::size_t count = 0;
};

/// Elements of an Array: a run of them, or a tile.
template <class T>
struct Elements {
    std::shared_ptr<Array> array;
    Range<T> range;
};

/// What a mode makes of distributed elements. It is a type of its own so that a manager's `create_task` can refuse it.
struct DistributedArgument : HeldArgument {};

// The work behind Buffer's members. A null array is an empty Buffer.
CERIA_API std::size_t count_blocks(const Array* array);
CERIA_API Stretch find_block(const Array* array, std::size_t index);
CERIA_API int find_owner(const Array* array, Stretch slice, std::size_t index);

} // namespace detail

/// A counted handle to elements that are spread over the ranks, or to a slice of them. It comes from
/// `Cluster::allocate`. Only the Cluster's tasks, `scatter` and `gather` reach the elements.
template <class T>
class Buffer {
public:
    /// It is never const.
    using element_type = T;

    /// A Buffer of no elements.
    Buffer() = default;
    /// Another handle to the same elements. There is no move, so that no handle is left with a size and no elements.
    Buffer(const Buffer&) = default;
    /// Drops this handle, and copies the other.
    Buffer& operator=(const Buffer&) = default;
    ~Buffer() = default;

    /// The number of elements, on all ranks together.
    [[nodiscard]] std::size_t size() const { return stretch_.count; }
    /// Whether it has no elements.
    [[nodiscard]] bool empty() const { return size() == 0; }
    /// The index of its first element in the whole Buffer.
    [[nodiscard]] std::size_t offset() const { return stretch_.first; }

    /// Another handle, to `count` of these elements, whoever owns them. Throws `UsageError` if they are not all there.
    [[nodiscard]] Buffer slice(std::size_t first, std::size_t count) const {
        detail::check_slice(size(), first, count);
        return {array_, whole_, {offset() + first, count}};
    }

    /// The number of blocks in the whole Buffer.
    [[nodiscard]] std::size_t blocks() const { return detail::count_blocks(array_.get()); }
    /// One block of the whole Buffer, also if this is a slice. Throws `UsageError` if it is not there.
    [[nodiscard]] Buffer block(std::size_t index) const {
        return {array_, whole_, detail::find_block(array_.get(), index)};
    }

    /// The rank that owns one of these elements. Throws `UsageError` if it is not there.
    [[nodiscard]] int owner(std::size_t index = 0) const { return detail::find_owner(array_.get(), stretch_, index); }

private:
    friend detail::Insider;
    template <class U>
    friend detail::Elements<U> elements_of(Buffer<U>&& buffer, detail::Insider);

    Buffer(std::shared_ptr<detail::Array> array, T* whole, detail::Stretch stretch)
        : array_(std::move(array)), whole_(whole), stretch_(stretch) {}

    std::shared_ptr<detail::Array> array_;
    T* whole_ = nullptr;
    detail::Stretch stretch_;
};

/// A slice that is a temporary gives up its count, since each new one is two atomic steps. It is left empty.
template <class T>
detail::Elements<T> elements_of(Buffer<T>&& buffer, detail::Insider /*keeps it to the library*/) {
    const detail::Stretch stretch = std::exchange(buffer.stretch_, {});
    return {std::move(buffer.array_), {std::exchange(buffer.whole_, nullptr) + stretch.first, stretch.count}};
}
template <class T>
detail::Elements<T> elements_of(const Buffer<T>& buffer, detail::Insider insider) {
    return elements_of(Buffer<T>(buffer), insider);
}

namespace detail {

template <class T>
Elements<T> elements_of(Elements<T> tile, Insider /*keeps it to the library*/) {
    return tile;
}

template <class R>
concept Distributed = requires(const R& range) {
    elements_of(range, Insider{});
};

template <Mode mode, class R>
DistributedArgument distributed(R&& range) {
    auto found = elements_of(std::forward<R>(range), Insider{});
    return {{.argument = elements<mode>(found.range), .array = std::move(found.array)}};
}

} // namespace detail

} // namespace ceria::mpi

namespace ceria {

/// @cond
namespace detail {
template <class T>
inline constexpr bool is_handle<mpi::Buffer<T>> = true;
template <class T>
inline constexpr bool is_handle<mpi::detail::Elements<T>> = true;

template <class T>
inline constexpr bool is_of_cluster<mpi::Buffer<T>> = true;
template <class T>
inline constexpr bool is_of_cluster<mpi::detail::Elements<T>> = true;
template <>
inline constexpr bool is_of_cluster<mpi::detail::DistributedArgument> = true;
} // namespace detail
/// @endcond

/// Distributed elements that the task reads. They may have several owners, and are sent to the task's rank.
///
/// Only a Cluster's `create_task` takes a mode of distributed elements.
template <mpi::detail::Distributed R>
auto in(R&& range) {
    return mpi::detail::distributed<detail::Mode::in>(std::forward<R>(range));
}

/// Distributed elements that the task may read and write. They have one owner, which runs the task.
template <mpi::detail::Distributed R>
auto inout(R&& range) {
    return mpi::detail::distributed<detail::Mode::inout>(std::forward<R>(range));
}

/// The same as `inout`: all ranks must agree on the order, so it is that of the spawns.
template <mpi::detail::Distributed R>
auto commute(R&& range) {
    return inout(std::forward<R>(range));
}

/// Distributed elements whose every byte the task promises to write. They have one owner, which runs the task.
template <mpi::detail::Distributed R>
auto overwrite(R&& range) {
    return mpi::detail::distributed<detail::Mode::overwrite>(std::forward<R>(range));
}

/// Distributed elements, of one owner, to which the task contributes. It may run on any rank. Its result goes to the
/// owner, and is folded there in spawn order.
template <mpi::detail::Distributed R, class Op, class Identity>
mpi::detail::DistributedArgument reduce(R&& range, Op&& op, Identity&& identity) {
    auto found = elements_of(std::forward<R>(range), detail::Insider{});
    detail::Reduction made = detail::reduction(found.range, std::forward<Op>(op), std::forward<Identity>(identity));
    return {
        {static_cast<const detail::Argument&>(made.range), nullptr, std::move(made.reducer), std::move(found.array)}};
}

/// A rectangle of a distributed Buffer whose rows start `ld` elements apart. Throws `UsageError` if it leaves that.
template <mpi::detail::Distributed R>
auto tile(R&& matrix, std::size_t ld, std::size_t row, std::size_t col, std::size_t rows, std::size_t cols) {
    static_assert(
        requires { matrix.size(); }, "A tile is cut from a Buffer, not from another tile.");
    auto found = elements_of(matrix, detail::Insider{});
    const detail::Grid grid{rows, cols, ld, col};
    found.range = {found.range.data + detail::locate_tile(found.range.count, row, grid), rows * cols, grid};
    return found;
}

/// As `pitched(tile)`, for a distributed one.
template <class T>
mpi::detail::Elements<T> pitched(mpi::detail::Elements<T> tile) {
    tile.range.grid.keeps_pitch = true;
    return tile;
}

} // namespace ceria

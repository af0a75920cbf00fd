#pragma once

#include <ceria/Block.h>
#include <ceria/Where.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Range.h>
#include <ceria/detail/Type.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <stop_token>

namespace ceria {

namespace detail {
struct Task;
struct Call;
struct Foreign;
struct Outside;
} // namespace detail

/// The running task, as its CPU function sees it. It is valid during that call only.
///
/// A missing index or a wrong element type throws `ArgumentError`.
class CERIA_API SchedTask {
public:
    SchedTask(const SchedTask&) = delete;
    SchedTask& operator=(const SchedTask&) = delete;

    /// The range of `set_inData(index, ...)`. In the positional form, `in` and `inout` ranges are counted.
    template <class T>
    [[nodiscard]] std::span<const T> get_input(std::size_t index) const {
        return view<const T>(input(index, detail::type_of<std::remove_cv_t<T>>));
    }

    /// The range of `set_outData(index, ...)`, or under `flip` that of `set_inData`. In the positional form, `inout`,
    /// `overwrite` and `reduce` ranges are counted.
    template <class T>
    [[nodiscard]] std::span<T> get_output(std::size_t index) const {
        return view<T>(output(index, detail::type_of<std::remove_cv_t<T>>));
    }

    /// The value of `set_param(index, ...)`. In the positional form, values are counted.
    [[nodiscard]] std::int64_t get_param(std::size_t index) const;

    /// The worker that runs this call: `cpu(i)` or `IO_ANY`.
    [[nodiscard]] Where worker() const { return worker_; }

    /// Stop is requested when the task is cancelled or runs out of time. A function that has taken the token may then
    /// return early: its task ends with that error, and its outputs are unspecified.
    [[nodiscard]] std::stop_token stop_token() const;

private:
    friend struct detail::Call;
    friend detail::Foreign;
    friend detail::Outside;

    SchedTask(detail::Task& task, Where worker) : task_(task), worker_(worker) {}
    ~SchedTask() = default;

    template <class T>
    static std::span<T> view(std::span<std::byte> bytes) {
        return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
    }
    [[nodiscard]] std::span<std::byte> input(std::size_t index, const detail::Type& type) const;
    [[nodiscard]] std::span<std::byte> output(std::size_t index, const detail::Type& type) const;

    detail::Task& task_;
    Where worker_;
    std::uint32_t block_ = 0; ///< Chooses among the private copies of a reduction.
};

namespace detail {

/// One call of a CPU function or a post: the source of its parameters.
struct CERIA_API Call {
    Call(Task& task, Where worker) : sched_task(task, worker) {}

    /// The bytes of the argument that feeds a parameter, counted without a leading `SchedTask&` or `Block`.
    [[nodiscard]] std::span<std::byte> bytes(std::size_t parameter) const;
    /// That argument's shape. A range that is no tile is one row.
    [[nodiscard]] Grid grid(std::size_t parameter, std::size_t element_size) const;
    /// Writes that argument to `number` as a `type`, or throws `ArgumentError` where it does not fit.
    void convert(std::size_t parameter, const Type& type, void* number) const;

    void set_block(std::uint32_t index, const Block& items) {
        sched_task.block_ = index;
        block = items;
    }

    SchedTask sched_task;
    Block block;
    std::byte* locals = nullptr; ///< Backs the task's `local` arguments.
    std::exception_ptr error;    ///< For a post.
};

} // namespace detail

} // namespace ceria

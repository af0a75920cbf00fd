#pragma once

#include "check/Poison.h"
#include "check/Snapshots.h"
#include "graph/Task.h"

#include <boost/align/aligned_delete.hpp>

#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace ceria::detail {

/// Watches one task under `Config::check`. Its calls come in the order in which they stand here.
///
/// Code that cannot tell works on shadows: copies of its ranges between guard bytes, packed unless they are pitched.
/// Other CPU functions work in place, since they may hold the ranges' real addresses, and so do tasks whose arguments
/// overlap.
class Inspection {
public:
    static constexpr std::size_t guard_bytes = 4 * KiB;

    /// On the spawning thread, while the lent bytes are still as the program meant them.
    Inspection(Task& task, Snapshots& snapshots);
    Inspection(const Inspection&) = delete;
    Inspection& operator=(const Inspection&) = delete;
    /// Lets go of the snapshots that are left.
    ~Inspection();

    /// Takes room for shadows and touches none of it. Throws `std::bad_alloc`.
    void make_shadows(bool is_for_device);
    /// An argument's shadow with its guards, or nothing.
    [[nodiscard]] std::span<std::byte> guarded_shadow(std::size_t argument) const;

    /// Before the task's code runs, with its ranges in host memory. Any number of threads may call it.
    void begin() noexcept;
    /// After that code and the task's children, or in their place. Brings the results out of the shadows.
    void verify();
    /// Around the fold of a reduction.
    void before_fold(std::size_t argument);
    /// Before the post, which may change the outputs and free the inputs.
    void after_folds();

private:
    struct Watch {
        Snapshots::Owner owner = nullptr;
        bool is_lent = false; ///< It counts as a user of the snapshot.
        std::unique_ptr<std::byte, boost::alignment::aligned_delete> shadow;
        std::vector<std::byte> before; ///< An output as it was when a CPU function started on its shadow.
    };

    [[nodiscard]] Region source_of(const Access& access) const;
    [[nodiscard]] Region workplace_of(std::size_t argument) const;
    void look_for_edit(std::size_t argument, const char* who);
    void verify_shadow(std::size_t argument);
    void verify_written(std::size_t argument);
    template <class E>
    void report(std::size_t argument, const std::string& mistake);

    Task& task_;
    Snapshots& snapshots_;
    Poison poison_;
    std::vector<Watch> watches_; ///< By argument.
    std::once_flag begun_;
    bool is_for_device_ = false;
    bool has_begun_ = false;
    std::exception_ptr finding_; ///< The first.
};

} // namespace ceria::detail

#pragma once

#include "Filter.h"
#include "Orders.h"

#include <ceria/TaskGroup.h>

#include <exception>
#include <string>
#include <vector>

namespace fft_filter {

/// One image on its way from file to file. It has a group of its own, so its errors reach no other image.
class Job {
public:
    /// Starts to read the file.
    Job(ceria::TaskManager& manager, Order order);

    /// Waits for the file, and spawns all the other steps. An error is kept for `finish`.
    void start(const Filter& filter, bool verify);

    /// Waits until the result is written, or throws the first cause of failure, which names the file.
    void finish();

    [[nodiscard]] const Order& order() const { return order_; }
    /// The memory that it has taken since `start`.
    [[nodiscard]] std::size_t bytes() const { return source_.size() + result_.size(); }

private:
    /// In a struct, so that a task takes the string itself and not its present elements.
    struct File {
        std::string bytes;
    };

    void spawn_steps(const Filter& filter, bool verify);

    Order order_;
    File input_;
    std::vector<std::uint8_t> source_;
    std::vector<std::uint8_t> result_;
    File output_;
    std::exception_ptr error_;
    ceria::TaskGroup tasks_; ///< Last, so that it waits before the rest goes.
};

} // namespace fft_filter

#pragma once

#include "gpu/Device.h"
#include "gpu/Straggler.h"
#include "support/Interval.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>

namespace ceria::detail {

/// Runs one device's stragglers on its side queues, and sees each one end. It belongs to the device's thread.
class StragglerQueues {
public:
    using Answer = std::function<void(Straggler&)>;

    StragglerQueues(Device& device, Answer answer) : device_(device), answer_(std::move(answer)) {}

    /// Takes one of the list with that number. Each that is taken gets an answer.
    void take(Straggler& straggler, std::uint64_t list) { taken_.push_back({&straggler, list}); }
    /// Launches those that have been taken since the last call, behind the ticket of their list's kernels.
    void launch(std::size_t slot, const std::shared_ptr<Ticket>& after);
    /// The lists up to that number have been answered.
    void follow_answer(std::uint64_t list) { answered_list_ = list; }

    /// Answers for those that have ended. Throws `DeviceError` if one has failed.
    void poll();
    /// Answers for all with that error. The device has been drained, or has been given none of them.
    void fail(const std::exception_ptr& error);

    [[nodiscard]] bool is_empty() const { return taken_.empty(); }
    /// Of the oldest.
    [[nodiscard]] std::shared_ptr<Ticket> ticket() const { return taken_.front().ticket; }
    /// A bit for each side queue that one of them is on.
    [[nodiscard]] unsigned busy_sides() const;

private:
    /// A card has eight channels unless the program asks for more, and queues that share one hold each other up.
    static constexpr std::size_t sides = 5;
    static_assert(sides < side_queues);

    struct Taken {
        Straggler* straggler;
        std::uint64_t list;
        std::shared_ptr<Ticket> ticket = nullptr;
        std::size_t side = 0;
        std::shared_ptr<Ticket> after = nullptr; ///< Until that is seen to end.
        Interval began = {};                     ///< It has started at some time within this.
        bool has_ended = false;
    };

    static bool has_run(Taken& one);

    Device& device_;
    Answer answer_;
    std::deque<Taken> taken_; ///< The oldest first.
    std::uint64_t answered_list_ = 0;
};

} // namespace ceria::detail

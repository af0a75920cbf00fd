#include "Crew.h"

#include <barrier>
#include <future>
#include <memory>
#include <utility>
#include <vector>

namespace bench {
namespace {

/// The threads meet the harness's thread when they are ready, when the run starts, and when they have done.
class Crew {
public:
    Crew(std::size_t size, std::function<void(std::size_t)> work, std::function<void()> prepare)
        : size_(size), work_(std::move(work)), prepare_(std::move(prepare)),
          meeting_(static_cast<std::ptrdiff_t>(size + 1)) {}

    void gather() {
        for (std::size_t i = 0; i < size_; ++i)
            threads_.push_back(std::async(std::launch::async, &Crew::serve, this, i));
        meeting_.arrive_and_wait();
    }
    void run() {
        meeting_.arrive_and_wait();
        meeting_.arrive_and_wait();
    }
    void dismiss() {
        for (std::future<void>& thread : std::exchange(threads_, {})) thread.get();
    }

private:
    /// A thread that has failed still comes to each meeting.
    void serve(std::size_t thread) {
        std::exception_ptr error;
        const auto step = [&](const auto& action) {
            try {
                if (!error) action();
            } catch (...) {
                error = std::current_exception();
            }
            meeting_.arrive_and_wait();
        };
        step(prepare_);
        meeting_.arrive_and_wait();
        step([&] { work_(thread); });
        if (error) std::rethrow_exception(error);
    }

    std::size_t size_;
    std::function<void(std::size_t)> work_;
    std::function<void()> prepare_;
    std::barrier<> meeting_;
    std::vector<std::future<void>> threads_;
};

} // namespace

Contender on_threads(std::string name, Problem& problem, double items, std::size_t threads,
                     std::function<void(std::size_t)> work, std::function<void()> prepare) {
    const auto crew = std::make_shared<Crew>(threads, std::move(work), std::move(prepare));
    return {std::move(name),
            &problem,
            items,
            [crew] { crew->run(); },
            [crew] { crew->gather(); },
            [crew] { crew->dismiss(); }};
}

} // namespace bench

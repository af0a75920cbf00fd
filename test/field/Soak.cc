// Serves requests from several threads, with one in a hundred bad, one cancelled and one late. No other may fail, no
// word may be wrong, and memory must stay flat. Like a server, it calls `wait_all` only at its end.
//
// Usage: soak REQUESTS. TEST_KERNELS chooses the back end.

#include "field/Footprint.h"
#include "field/SoakRequest.h"
#include "program/TempFolder.h"

#include <ceria/async.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

namespace {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

/// Ends the process at once, from any thread, since the fault may leave others waiting.
[[noreturn]] void give_up(std::string_view fault) {
    fmt::print(stderr, "{}\n", fault);
    std::fflush(nullptr);
    std::_Exit(1);
}

void require(bool holds, std::string_view fault) {
    if (!holds) give_up(fault);
}

/// Counts one thread's requests in flight.
class Window {
public:
    void enter() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return in_flight_ < most_in_flight; });
        ++in_flight_;
    }
    void leave() {
        const std::lock_guard lock(mutex_);
        --in_flight_;
        changed_.notify_one();
    }
    void drain() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return in_flight_ == 0; });
    }

private:
    static constexpr int most_in_flight = 64;

    std::mutex mutex_;
    std::condition_variable changed_;
    int in_flight_ = 0;
};

struct Footprint {
    std::int64_t heap = 0;
    std::int64_t resident = 0;
    std::uint64_t device_in_use = 0;
    std::uint64_t device_held = 0;
};

class Soak {
public:
    /// Serves the requests up to that number, and returns what memory is taken once they have ended.
    Footprint serve_up_to(std::uint64_t end) {
        end_ = end;
        std::vector<std::future<void>> threads;
        for (const auto way : {&Soak::call_back, &Soak::call_back, &Soak::wait, &Soak::use_futures})
            threads.push_back(std::async(std::launch::async, &Soak::run, this, way));
        for (const std::future<void>& thread : threads) {
            while (thread.wait_for(2ms) != std::future_status::ready) watch();
        }
        next_ = end;
        while (watch().unfinished != 0) std::this_thread::sleep_for(1ms);
        return least_footprint();
    }

    void finish() {
        server_.manager.wait_all();
        using enum SoakRequest::Outcome;
        fmt::print("{}: {} served, {} refused, {} cancelled, {} late\n", server_.manager.devices().at(0).name,
                   count_of(served).load(), count_of(refused).load(), count_of(cancelled).load(),
                   count_of(late).load());
        require(count_of(served) + count_of(refused) + count_of(cancelled) + count_of(late) == end_,
                "some requests had no end, or two");
    }

private:
    using Way = void (Soak::*)(std::unique_ptr<SoakRequest>, Window&);

    void run(Way way) try {
        Window window;
        for (std::uint64_t number = 0; (number = next_++) < end_;)
            (this->*way)(std::make_unique<SoakRequest>(number), window);
        window.drain();
    } catch (const std::exception& error) {
        give_up(error.what());
    }

    // The ways to learn of a request's end.

    void call_back(std::unique_ptr<SoakRequest> request, Window& window) {
        window.enter();
        TaskGroup group(server_.manager);
        const std::optional<HTask> doomed = request->spawn(server_, group);
        group.then([this, &window, own = std::move(request)](const std::exception_ptr& error) mutable {
            judge(*std::exchange(own, nullptr), error);
            window.leave();
        });
        if (doomed) doomed->cancel();
    }

    void wait(std::unique_ptr<SoakRequest> request, Window& /*window*/) {
        TaskGroup group(server_.manager);
        if (const std::optional<HTask> doomed = request->spawn(server_, group)) doomed->cancel();
        judge(*request, error_of([&] { group.wait(); }));
    }

    void use_futures(std::unique_ptr<SoakRequest> request, Window& /*window*/) {
        TaskGroup group(server_.manager);
        const std::optional<HTask> doomed = request->spawn(server_, group);
        std::future<void> end = future_of(group);
        if (doomed) doomed->cancel();
        judge(*request, error_of([&] { end.get(); }));
    }

    static std::exception_ptr error_of(const std::function<void()>& action) try {
        action();
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }

    void judge(const SoakRequest& request, const std::exception_ptr& error) try {
        ++count_of(request.judge(error));
    } catch (const std::exception& fault) {
        give_up(fault.what());
    }

    std::atomic<std::uint64_t>& count_of(SoakRequest::Outcome outcome) {
        return outcomes_.at(static_cast<std::size_t>(outcome));
    }

    /// Reads the figures as an operator would, which also shows a standstill.
    Stats watch() {
        Stats stats = server_.manager.stats();
        const auto now = std::chrono::steady_clock::now();
        if (std::exchange(tasks_ended_, stats.tasks) != stats.tasks) progress_ = now;
        require(now - progress_ < 2min, "no task ends any more");
        return stats;
    }

    /// Over a few looks, since some clean-up follows the last end.
    Footprint least_footprint() {
        Footprint least{INT64_MAX, INT64_MAX, UINT64_MAX, UINT64_MAX};
        for (int look = 0; look < 5; ++look) {
            std::this_thread::sleep_for(2ms);
            Footprint now{heap_bytes(), resident_bytes()};
            for (const WorkerStats& worker : watch().workers) {
                now.device_in_use += worker.memory_in_use;
                now.device_held += worker.memory_held;
            }
            least = {std::min(least.heap, now.heap), std::min(least.resident, now.resident),
                     std::min(least.device_in_use, now.device_in_use), std::min(least.device_held, now.device_held)};
        }
        return least;
    }

    std::atomic<std::uint64_t> next_ = 0;
    std::uint64_t end_ = 0;
    std::array<std::atomic<std::uint64_t>, 4> outcomes_{};
    SoakServer server_;
    std::uint64_t tasks_ended_ = 0;
    std::chrono::steady_clock::time_point progress_ = std::chrono::steady_clock::now();
};

/// Pools and queues keep their high-water marks, which may still rise a little. And the heap may take one step, since a
/// driver may compile a kernel anew at its first launch in some form.
void require_flat(std::span<const Footprint> rounds) {
    const Footprint& first = rounds.front();
    const Footprint& last = rounds.back();
    std::int64_t largest_step = 0;
    for (std::size_t i = 1; i < rounds.size(); ++i)
        largest_step = std::max(largest_step, rounds[i].heap - rounds[i - 1].heap);
    require(largest_step < 16 << 20 && last.heap - first.heap - largest_step < 1 << 20, "the heap grows");
    require(last.resident - first.resident < 32 << 20, "the resident memory grows");
    require(last.device_in_use <= first.device_in_use, "the device memory in use grows");
    require(last.device_held <= 2 * first.device_held, "the device memory that is held grows");
}

} // namespace

int main(int argc, char** argv) try {
    require(argc == 2, "usage: soak REQUESTS");
    const std::uint64_t requests = std::stoull(argv[1]);
    const TempFolder cache;
    setenv("CERIA_CACHE_DIR", "none", 1);
    setenv("POCL_CACHE_DIR", cache.path().c_str(), 0);

    Soak soak;
    std::array<Footprint, 8> rounds;
    for (std::size_t round = 0; round < rounds.size(); ++round) {
        const std::uint64_t end = requests * (round + 1) / rounds.size();
        const Footprint& now = rounds.at(round) = soak.serve_up_to(end);
        fmt::print("after {} requests: {} KiB of heap, {} KiB resident; on the device {} B in use and {} KiB held\n",
                   end, now.heap / 1024, now.resident / 1024, now.device_in_use, now.device_held / 1024);
        std::fflush(stdout);
    }
    soak.finish();

    require_flat(std::span(rounds).subspan(rounds.size() / 2 - 1));
} catch (const std::exception& error) {
    give_up(error.what());
}

#include "Harness.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>

namespace bench {
namespace {

/// OpenMP, oneTBB and Ceria all spin for a while after their last task, which would be charged to whoever is next.
void let_threads_sleep() {
    constexpr int most_naps = 50;
    for (int nap = 0; nap < most_naps; ++nap) {
        const Cost cost = cost_of([] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
        if (percent_of_a_core(cost) < 20) return;
    }
}

} // namespace

Cost cost_of(const std::function<void()>& action) {
    const std::clock_t cpu_start = std::clock();
    const auto start = std::chrono::steady_clock::now();
    action();
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    return {wall.count(), static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC};
}

Cost sample(const Contender& contender) {
    let_threads_sleep();
    contender.problem->reset();
    contender.before();
    const Cost cost = cost_of(contender.run);
    contender.after();
    if (!contender.problem->solved()) throw std::runtime_error(contender.name + " gave a wrong result");
    return cost;
}

std::vector<Series> race(const std::vector<Contender>& contenders, unsigned repeats, Meter meter) {
    std::vector<Series> series;
    series.reserve(contenders.size());
    for (const Contender& contender : contenders) {
        sample(contender);
        series.push_back({contender.name, {}});
    }
    std::vector<std::size_t> order(contenders.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): every run has the same orders
    for (unsigned repeat = 0; repeat < repeats; ++repeat) {
        // A run pays for what the one before has left in the caches, so none may always follow the same.
        std::ranges::shuffle(order, random);
        for (const std::size_t i : order)
            series[i].samples.push_back(meter(sample(contenders[i])) / contenders[i].items);
    }
    return series;
}

} // namespace bench

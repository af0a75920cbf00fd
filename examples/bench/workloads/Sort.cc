// The bitonic_sort example's network, from values in host memory to sorted values in host memory.

#include "Workloads.h"
#include "bitonic_sort/Network.h"
#include "bitonic_sort/Sorter.h"
#include "peers/OpenCl.h"
#include "peers/Ways.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace bench {
namespace {

/// Random values, and what `std::sort` makes of them.
struct Values {
    explicit Values(std::size_t count) : shuffled(count) {
        std::ranges::generate(shuffled,
                              [random = std::mt19937()]() mutable { return static_cast<std::int32_t>(random()); });
        sorted = shuffled;
        std::ranges::sort(sorted);
    }

    std::vector<std::int32_t> shuffled;
    std::vector<std::int32_t> sorted;
};

class Sorting final : public Problem {
public:
    Sorting(const Values& values, std::pmr::memory_resource* memory)
        : values_(values), data_(values.sorted.size(), memory) {}

    void reset() override { std::ranges::copy(values_.shuffled, data_.begin()); }
    [[nodiscard]] bool solved() const override { return std::ranges::equal(data_, values_.sorted); }

    [[nodiscard]] std::span<std::int32_t> data() { return data_; }

private:
    const Values& values_;
    std::pmr::vector<std::int32_t> data_;
};

/// One queue, and a kernel object for each step with its params already on the device.
Contender by_hand(const OpenCl& opencl, Sorting& problem) {
    struct Launch {
        cl::Buffer params;
        cl::Kernel kernel;
        std::size_t items;
    };
    const cl::CommandQueue queue = opencl.queue();
    const cl::Buffer values = opencl.buffer(problem.data().size_bytes());
    std::vector<Launch> launches;
    for (const bitonic_sort::Step& step : bitonic_sort::steps_for(problem.data().size())) {
        const std::string name(bitonic_sort::kernel_names[step.command]);
        Launch& made =
            launches.emplace_back(Launch{opencl.buffer(sizeof step.params), opencl.kernel(name.c_str()), step.items});
        write(queue, made.params, std::span<const std::int64_t>(step.params), CL_TRUE);
        set_arguments(made.kernel, made.params, values);
    }
    return {by_hand_name, &problem, 1, [&problem, queue, values, launches] {
                write(queue, values, problem.data());
                for (const Launch& next : launches) launch(queue, next.kernel, next.items, bitonic_sort::group_items);
                read(queue, values, problem.data(), CL_TRUE);
            }};
}

} // namespace

Rows sort_ways(const Settings& settings) {
    const Values values(settings.size(1 << 24, 10'000));
    Ways ways;
    OpenCl opencl(ways.device(), "bitonic_sort.cl", bitonic_sort::kernel_options());
    std::deque<Sorting> problems;
    std::vector<Contender> contenders;
    for (Way& way : ways) {
        const bitonic_sort::Sorter sorter(way.manager, way.where);
        way.warm_up();
        Sorting& problem = problems.emplace_back(values, way.memory());
        contenders.push_back({way.name, &problem, 1, [sorter, &problem] { sorter.sort(problem.data()); }});
    }
    contenders.push_back(by_hand(opencl, problems.emplace_back(values, &opencl)));

    Row row = ways.race(settings, fmt::format("{} integers, pinned for a device", values.sorted.size()),
                        std::move(contenders));
    row.want_at_most(on_device, 1.1, by_hand_name, ways.on_gpu());
    return {row};
}

} // namespace bench

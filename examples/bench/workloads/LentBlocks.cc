// The tasks of a block-sparse LU on the program's own memory, with no wait among them. It counts the bytes that move.

#include "Workloads.h"
#include "peers/Science.h"

#include <fmt/core.h>

#include <map>
#include <random>
#include <set>

namespace bench {
namespace {

class SparseBlocks final : public Problem {
public:
    /// A matrix of `side` blocks each way, with a band and a few blocks at random, and all that those fill in.
    SparseBlocks(ceria::TaskManager& manager, std::size_t side, std::size_t block_items)
        : manager_(manager), block_items_(block_items) {
        std::mt19937 random(3); // NOLINT(cert-msc32-c,cert-msc51-cpp): every run has the same job
        std::vector<std::set<std::size_t>> beyond(side); // The blocks to the right of each pivot, and so below it.
        for (std::size_t pivot = 0; pivot < side; ++pivot) {
            for (std::size_t other = pivot + 1; other < side; ++other) {
                if (other == pivot + 1 || random() % 16 == 0) beyond[pivot].insert(other);
            }
            add_steps(pivot, beyond[pivot]);
            if (pivot + 1 < side) beyond[pivot + 1].insert(beyond[pivot].upper_bound(pivot + 1), beyond[pivot].end());
        }
        data_.resize(places_.size() * block_items);
        fill(data_, 1);
        for (const Step& step : steps_) run_serially(step);
        end_ = data_;
    }

    void reset() override { fill(data_, 1); }
    [[nodiscard]] bool solved() const override { return data_ == end_; }

    [[nodiscard]] std::size_t tasks() const { return steps_.size(); }
    [[nodiscard]] std::size_t bytes() const { return data_.size() * sizeof(std::uint32_t); }

    void spawn() {
        for (const Step& step : steps_) {
            ceria::Arguments arguments;
            for (const std::size_t input : step.inputs) arguments.add(ceria::in(block(input)));
            arguments.add(ceria::inout(block(step.output)));
            manager_.create_task(step.command, arguments).NDrange({block_items_}).set_cpu(ceria::gpu(0)).spawn();
        }
    }

private:
    struct Step {
        Science command;
        std::vector<std::size_t> inputs;
        std::size_t output;
    };

    std::size_t place_of(std::size_t row, std::size_t col) {
        return places_.try_emplace({row, col}, places_.size()).first->second;
    }
    std::span<std::uint32_t> block(std::size_t place) {
        return std::span(data_).subspan(place * block_items_, block_items_);
    }

    void add_steps(std::size_t pivot, const std::set<std::size_t>& beyond) {
        steps_.push_back({Science::block_factor, {}, place_of(pivot, pivot)});
        for (const std::size_t other : beyond) {
            steps_.push_back({Science::block_solve, {place_of(pivot, pivot)}, place_of(pivot, other)});
            steps_.push_back({Science::block_solve, {place_of(pivot, pivot)}, place_of(other, pivot)});
        }
        for (const std::size_t row : beyond) {
            for (const std::size_t col : beyond)
                steps_.push_back(
                    {Science::block_update, {place_of(row, pivot), place_of(pivot, col)}, place_of(row, col)});
        }
    }

    void run_serially(const Step& step) {
        const std::span output = block(step.output);
        for (std::size_t i = 0; i < output.size(); ++i) {
            const auto input = [&](std::size_t which) { return block(step.inputs[which])[i]; };
            output[i] = step.command == Science::block_factor  ? output[i] * 3 + 1
                        : step.command == Science::block_solve ? output[i] * 5 + input(0)
                                                               : output[i] * 7 - input(0) * input(1);
        }
    }

    ceria::TaskManager& manager_;
    std::size_t block_items_;
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> places_; ///< Of the blocks in `data_`.
    std::vector<Step> steps_;
    std::vector<std::uint32_t> data_;
    std::vector<std::uint32_t> end_;
};

} // namespace

Rows lent_blocks(const Settings& settings) {
    ceria::Config config;
    config.zero_copy = false; // A device that works in place would move nothing.
    CeriaOnDevice ceria("Ceria", config);
    ceria::TaskManager& manager = ceria.manager();
    manager.gpu_register_task(Science::block_factor, science_file, "block_factor");
    manager.gpu_register_task(Science::block_solve, science_file, "block_solve");
    manager.gpu_register_task(Science::block_update, science_file, "block_update");

    SparseBlocks blocks(manager, settings.size(64, 8), settings.size(1024, 64));
    const Contender factoring = in_steps("Ceria", blocks, manager, 1, [&] { blocks.spawn(); });
    sample(factoring);
    Row row{fmt::format("{} tasks of an LU on {} KiB of lent blocks", blocks.tasks(), blocks.bytes() >> 10),
            ceria.device().name,
            "times the least bytes",
            {{"Ceria, up", {}}, {"Ceria, down", {}}}};
    for (unsigned repeat = 0; repeat < settings.repeats; ++repeat) {
        const ceria::Stats before = manager.stats();
        sample(factoring);
        const ceria::Stats after = manager.stats();
        const auto least = static_cast<double>(blocks.bytes());
        row.series[0].samples.push_back(static_cast<double>(after.bytes_uploaded - before.bytes_uploaded) / least);
        row.series[1].samples.push_back(static_cast<double>(after.bytes_downloaded - before.bytes_downloaded) / least);
    }
    for (const Series& way : row.series) row.want_under(way.name, 1.25, ceria.on_gpu());
    return {row};
}

} // namespace bench

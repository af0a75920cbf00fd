// Forces between neighbouring cells of unequal populations, with `commute` or in an order that is coloured by hand.

#include "Workloads.h"
#include "peers/Science.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>

namespace bench {
namespace {

class Cells final : public Problem {
public:
    /// A cube of `side` cells each way, most of which have a few particles and some of which have hundreds.
    Cells(ceria::TaskManager& manager, std::size_t side, std::size_t steps) : manager_(manager) {
        std::mt19937 random(11); // NOLINT(cert-msc32-c,cert-msc51-cpp): every run has the same job
        std::lognormal_distribution<> population(2.3, 1.1);
        std::size_t coordinates = 0;
        for (std::size_t cell = 0; cell < side * side * side; ++cell) {
            cells_.push_back({coordinates, std::clamp<std::size_t>(std::llround(population(random)), 1, 500)});
            coordinates += 3 * cells_.back().particles;
        }
        find_pairs(side);
        colour_pairs();
        start_.resize(coordinates);
        fill(start_, 1);
        end_ = start_;
        for (std::size_t step = 0; step < steps; ++step) step_serially();
        places_ = manager.allocate<std::uint32_t>(coordinates);
        forces_ = manager.allocate<std::uint32_t>(coordinates);
    }

    void reset() override {
        std::ranges::copy(start_, places_.write().begin());
        places_.prefetch(ceria::gpu(0));
        manager_.wait_all();
    }
    [[nodiscard]] bool solved() const override { return std::ranges::equal(places_.read(), end_); }

    [[nodiscard]] std::size_t pairs() const { return pairs_.size(); }
    void step_commuting() {
        step(pairs_, [](const auto& forces) { return ceria::commute(forces); });
    }
    void step_coloured() {
        step(coloured_, [](const auto& forces) { return ceria::inout(forces); });
    }

private:
    struct Cell {
        std::size_t first; ///< Its first coordinate.
        std::size_t particles;

        [[nodiscard]] std::size_t end() const { return first + 3 * particles; }
        [[nodiscard]] ceria::Buffer<std::uint32_t> of(const ceria::Buffer<std::uint32_t>& all) const {
            return all.slice(first, 3 * particles);
        }
    };
    using Pair = std::array<std::size_t, 2>;

    static constexpr std::size_t group_items = 32;

    void find_pairs(std::size_t side) {
        const auto touch = [side](std::size_t a, std::size_t b) {
            for (; b != 0; a /= side, b /= side) {
                if (std::max(a % side, b % side) - std::min(a % side, b % side) > 1) return false;
            }
            return true;
        };
        for (std::size_t a = 0; a < cells_.size(); ++a) {
            for (std::size_t b = a + 1; b < cells_.size(); ++b) {
                if (touch(a, b)) pairs_.push_back({a, b});
            }
        }
    }

    /// A cell has 26 neighbours, so the greedy choice needs at most 51 colours.
    void colour_pairs() {
        std::vector<std::uint64_t> taken(cells_.size());
        std::array<std::vector<Pair>, 64> by_colour;
        for (const Pair& pair : pairs_) {
            const int colour = std::countr_one(taken[pair[0]] | taken[pair[1]]);
            for (const std::size_t cell : pair) taken[cell] |= std::uint64_t{1} << colour;
            by_colour.at(colour).push_back(pair);
        }
        for (const std::vector<Pair>& alike : by_colour) coloured_.insert(coloured_.end(), alike.begin(), alike.end());
    }

    void step_serially() {
        const std::vector<std::uint32_t> old = end_;
        for (const auto [a, b] : pairs_) {
            for (std::size_t i = cells_[a].first; i < cells_[a].end(); i += 3) {
                for (std::size_t j = cells_[b].first; j < cells_[b].end(); j += 3) {
                    const std::array gap{old[i] - old[j], old[i + 1] - old[j + 1], old[i + 2] - old[j + 2]};
                    const std::uint32_t strength = (gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2]) >> 24U;
                    for (std::size_t axis = 0; axis < 3; ++axis) {
                        end_[i + axis] += gap[axis] * strength;
                        end_[j + axis] -= gap[axis] * strength;
                    }
                }
            }
        }
    }

    static void spawn(ceria::HTask task, std::size_t items) {
        const std::size_t groups = (items + group_items - 1) / group_items;
        task.NDrange({groups * group_items}, {group_items}).set_cpu(ceria::gpu(0)).spawn();
    }

    template <class Mode>
    void step(const std::vector<Pair>& pairs, Mode updates) {
        for (const Pair& pair : pairs) {
            const Cell& a = cells_[pair[0]];
            const Cell& b = cells_[pair[1]];
            spawn(manager_.create_task(Science::push_pair, a.particles, b.particles, ceria::in(a.of(places_)),
                                       ceria::in(b.of(places_)), updates(a.of(forces_)), updates(b.of(forces_))),
                  a.particles + b.particles);
        }
        for (const Cell& cell : cells_) {
            spawn(manager_.create_task(Science::move_cell, 3 * cell.particles, ceria::inout(cell.of(places_)),
                                       ceria::inout(cell.of(forces_))),
                  3 * cell.particles);
        }
    }

    ceria::TaskManager& manager_;
    std::vector<Cell> cells_;
    std::vector<Pair> pairs_;
    std::vector<Pair> coloured_; ///< The same, in runs that share no cell.
    std::vector<std::uint32_t> start_;
    std::vector<std::uint32_t> end_;
    ceria::Buffer<std::uint32_t> places_;
    ceria::Buffer<std::uint32_t> forces_;
};

} // namespace

Rows particles(const Settings& settings) {
    const std::size_t side = settings.size(10, 3);
    const std::size_t steps = settings.size(5, 2);
    CeriaOnDevice ceria;
    ceria::TaskManager& manager = ceria.manager();
    manager.gpu_register_task(Science::push_pair, science_file, "push_pair");
    manager.gpu_register_task(Science::move_cell, science_file, "move_cell");

    Cells cells(manager, side, steps);
    const auto commuting = [&] { cells.step_commuting(); };
    const auto coloured = [&] { cells.step_coloured(); };
    const std::vector contenders{
        in_steps("Ceria, commute", cells, manager, steps, commuting),
        in_steps("Ceria, coloured by hand", cells, manager, steps, coloured),
        in_steps("Ceria, commute, recorded", cells, manager, steps, recorded(manager, commuting)),
        in_steps("Ceria, coloured by hand, recorded", cells, manager, steps, recorded(manager, coloured))};
    Row row{fmt::format("Forces between {} pairs of {} unequal cells", cells.pairs(), side * side * side),
            ceria.device().name, "ms a step", race(contenders, settings.repeats, milliseconds)};
    for (const std::size_t natural : {0, 2})
        row.want_at_most(contenders[natural].name, 1.25, contenders[natural + 1].name, ceria.on_gpu());
    return {row};
}

} // namespace bench

// A local alignment's wavefront of tiles with a running maximum, spawned row by row, against a launch for each
// diagonal.

#include "Workloads.h"
#include "peers/OpenCl.h"
#include "peers/Science.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace bench {
namespace {

/// Two sequences, and their scores from a serial loop. The first row and column of those are zeros.
struct Sequences {
    Sequences(std::size_t tiles, std::size_t side) : tiles(tiles), side(side) {
        std::mt19937 random(7); // NOLINT(cert-msc32-c,cert-msc51-cpp): every run has the same job
        for (std::vector<std::uint8_t>* letters : {&down, &across})
            std::ranges::generate(*letters, [&] { return static_cast<std::uint8_t>(random() % 4); });
        for (std::size_t row = 1; row < ld; ++row) {
            for (std::size_t col = 1; col < ld; ++col) {
                const std::size_t at = row * ld + col;
                const int by_match = scores[at - ld - 1] + (down[row - 1] == across[col - 1] ? 3 : -2);
                scores[at] = std::max({0, by_match, scores[at - ld] - 2, scores[at - 1] - 2});
            }
        }
    }

    [[nodiscard]] bool are_scored_as(std::span<const int> found, int best) const {
        return std::ranges::equal(found, scores) && best == std::ranges::max(scores);
    }

    std::size_t tiles; ///< Each way.
    std::size_t side;  ///< Of a tile.
    std::size_t ld = tiles * side + 1;
    std::vector<std::uint8_t> down = std::vector<std::uint8_t>(ld - 1);
    std::vector<std::uint8_t> across = std::vector<std::uint8_t>(ld - 1);
    std::vector<int> scores = std::vector<int>(ld * ld);
};

class RowByRow final : public Problem {
public:
    RowByRow(ceria::TaskManager& manager, const Sequences& job)
        : manager_(manager), job_(job), down_(manager.adopt(std::vector(job.down))),
          across_(manager.adopt(std::vector(job.across))), scores_(manager.allocate<int>(job.scores.size())),
          best_(manager.allocate<int>(1)) {}

    void reset() override {
        for (const ceria::Buffer<int>& result : {scores_, best_}) {
            {
                const ceria::View<int> elements = result.write();
                std::ranges::fill(elements, 0);
            }
            result.prefetch(ceria::gpu(0));
        }
        manager_.wait_all();
    }
    [[nodiscard]] bool solved() const override { return job_.are_scored_as(scores_.read(), best_.read()[0]); }

    void spawn_pitched() {
        for_each_tile([&](std::size_t row, std::size_t col, const auto& down, const auto& across) {
            return manager_.create_task(Science::align_pitched, ceria::in(down), ceria::in(across), job_.ld,
                                        ceria::in(ceria::pitched(part(row, col, job_.side + 1, job_.side + 1))),
                                        ceria::overwrite(ceria::pitched(part(row + 1, col + 1, job_.side, job_.side))),
                                        ceria::reduce(best_, std::ranges::max, 0));
        });
    }

    void spawn_packed() {
        for_each_tile([&](std::size_t row, std::size_t col, const auto& down, const auto& across) {
            return manager_.create_task(Science::align_packed, ceria::in(down), ceria::in(across),
                                        ceria::in(part(row, col, 1, job_.side + 1)),
                                        ceria::in(part(row + 1, col, job_.side, 1)),
                                        ceria::overwrite(part(row + 1, col + 1, job_.side, job_.side)),
                                        ceria::reduce(best_, std::ranges::max, 0));
        });
    }

private:
    using Part = decltype(ceria::tile(std::declval<ceria::Buffer<int>&>(), 0, 0, 0, 0, 0));

    [[nodiscard]] Part part(std::size_t row, std::size_t col, std::size_t rows, std::size_t cols) const {
        return ceria::tile(scores_, job_.ld, row, col, rows, cols);
    }

    template <class Create>
    void for_each_tile(Create create) {
        for (std::size_t row = 0; row + 1 < job_.ld; row += job_.side) {
            for (std::size_t col = 0; col + 1 < job_.ld; col += job_.side) {
                create(row, col, down_.slice(row, job_.side), across_.slice(col, job_.side))
                    .NDrange({job_.side}, {job_.side})
                    .set_cpu(ceria::gpu(0))
                    .spawn();
            }
        }
    }

    ceria::TaskManager& manager_;
    const Sequences& job_;
    ceria::Buffer<std::uint8_t> down_;
    ceria::Buffer<std::uint8_t> across_;
    ceria::Buffer<int> scores_;
    ceria::Buffer<int> best_;
};

class ByDiagonals final : public Problem {
public:
    ByDiagonals(const ceria::DeviceInfo& device, const Sequences& job) : job_(job), opencl_(device, science_file) {
        write(queue_, down_, std::span(job.down), CL_TRUE);
        write(queue_, across_, std::span(job.across), CL_TRUE);
    }

    void reset() override {
        check(queue_.enqueueFillBuffer(scores_, 0, 0, job_.scores.size() * sizeof(int)), "clEnqueueFillBuffer");
        check(queue_.enqueueFillBuffer(best_, 0, 0, sizeof(int)), "clEnqueueFillBuffer");
        finish(queue_);
    }

    [[nodiscard]] bool solved() const override {
        std::vector<int> scores(job_.scores.size());
        int best = 0;
        read(queue_, scores_, std::span(scores), CL_TRUE);
        read(queue_, best_, std::span(&best, 1), CL_TRUE);
        return job_.are_scored_as(scores, best);
    }

    void run() {
        const auto tiles = static_cast<cl_int>(job_.tiles);
        set_arguments(kernel_, down_, across_, static_cast<cl_int>(job_.ld), scores_, best_);
        for (cl_int diagonal = 0; diagonal < 2 * tiles - 1; ++diagonal) {
            const cl_int first = std::max(0, diagonal - tiles + 1);
            check(kernel_.setArg(5, diagonal), "clSetKernelArg");
            check(kernel_.setArg(6, first), "clSetKernelArg");
            launch(queue_, kernel_, (std::min(diagonal + 1, tiles) - first) * job_.side, job_.side);
        }
        finish(queue_);
    }

private:
    const Sequences& job_;
    OpenCl opencl_;
    cl::CommandQueue queue_ = opencl_.queue();
    cl::Kernel kernel_ = opencl_.kernel("align_diagonal");
    cl::Buffer down_ = opencl_.buffer(job_.down.size());
    cl::Buffer across_ = opencl_.buffer(job_.across.size());
    cl::Buffer scores_ = opencl_.buffer(job_.scores.size() * sizeof(int));
    cl::Buffer best_ = opencl_.buffer(sizeof(int));
};

} // namespace

Rows alignment(const Settings& settings) {
    const Sequences job(settings.size(64, 5), settings.size(32, 8));
    CeriaOnDevice ceria;
    ceria::TaskManager& manager = ceria.manager();
    manager.gpu_register_task(Science::align_pitched, science_file, "align_pitched");
    manager.gpu_register_task(Science::align_packed, science_file, "align_packed");

    RowByRow with_halos(manager, job);
    RowByRow with_edges(manager, job);
    ByDiagonals by_hand(ceria.device(), job);
    const auto pitched = [&] { with_halos.spawn_pitched(); };
    const auto packed = [&] { with_edges.spawn_packed(); };
    const std::vector contenders{
        in_steps("Ceria, pitched tiles", with_halos, manager, 1, pitched),
        in_steps("Ceria, packed tiles", with_edges, manager, 1, packed),
        in_steps("Ceria, pitched, recorded", with_halos, manager, 1, recorded(manager, pitched)),
        Contender{"a launch for each diagonal", &by_hand, 1, [&] { by_hand.run(); }}};
    Row row{fmt::format("An alignment in {0} x {0} tiles of {1} x {1} scores", job.tiles, job.side),
            ceria.device().name, "ms", race(contenders, settings.repeats, milliseconds)};
    for (const std::size_t spawned : {0, 1})
        row.want_at_most(contenders[spawned].name, 2, contenders.back().name, ceria.on_gpu());
    return {row};
}

} // namespace bench

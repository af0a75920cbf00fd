#include "problems/Gradients.h"

#include "conjugate_gradient/Reference.h"

#include <utility>

namespace bench {

Gradients::Gradients(std::size_t side, std::size_t iterations)
    : matrix(conjugate_gradient::spring_net(static_cast<std::uint32_t>(side))), b(matrix.rows(), 1),
      iterations(static_cast<std::uint32_t>(iterations)),
      end(conjugate_gradient::iterate_serially(matrix, b, this->iterations)) {}

bool Gradients::ends_as(const std::vector<double>& x) const {
    return conjugate_gradient::relative_distance(x, end) < 1e-7;
}

std::vector<std::uint32_t> Gradients::unequal_cuts(std::size_t blocks) const {
    std::vector<std::size_t> shares{0};
    for (std::size_t block = 0; block < blocks; ++block) shares.push_back(shares.back() + 16 + block * 37 % 113);
    std::vector<std::uint32_t> cuts;
    cuts.reserve(shares.size());
    for (const std::size_t share : shares)
        cuts.push_back(static_cast<std::uint32_t>(matrix.rows() * share / shares.back()));
    return cuts;
}

GradientsOnCeria::GradientsOnCeria(ceria::TaskManager& manager, const Gradients& job, std::size_t blocks,
                                   conjugate_gradient::Pace pace)
    : job_(job), matrix_(job.matrix), solver_(manager, ceria::gpu(0), matrix_, job.unequal_cuts(blocks), pace) {}

void GradientsOnCeria::reset() {
    solver_.start(job_.b, {.tolerance = 0, .iterations = job_.iterations});
    solver_.advance(1);
}

bool GradientsOnCeria::solved() const {
    const conjugate_gradient::Outcome outcome = solver_.outcome();
    return outcome.iterations == job_.iterations && job_.ends_as(outcome.x);
}

Contender GradientsOnCeria::contender(std::string name) {
    return {std::move(name), this, job_.iterations - 1.0, [this] { solver_.advance(job_.iterations - 1); }};
}

} // namespace bench

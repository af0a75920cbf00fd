#include "Filter.h"

#include <ceria/ceria.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace fft_filter {
namespace {

enum Command { ForwardRows, FilterColumns, InverseRows };

/// The room for the spectra of one image's pieces, which take turns in it.
constexpr std::size_t scratch_points = std::size_t{16} << 20;

/// The factors of the butterflies: those whose points are `d` apart have theirs from index `d` on.
std::vector<Complex> make_turns() {
    std::vector<Complex> turns(group_points);
    for (std::size_t distance = 1; distance < group_points; distance *= 2) {
        for (std::size_t i = 0; i < distance; ++i) {
            const double angle = -std::numbers::pi * static_cast<double>(i) / static_cast<double>(distance);
            turns[distance + i] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
        }
    }
    return turns;
}

/// The low pass's gains along each axis, in the bit-reversed order of the spectra.
std::vector<float> make_gains(double cutoff, Axis x, Axis y) {
    const auto gaussian = [&](double frequency) { return std::exp2(-std::pow(frequency / cutoff, 2)); };
    std::vector<float> gains;
    for (const Axis axis : {x, y}) {
        for (int i = 0; i < axis.length(); ++i) {
            double frequency = 0;
            for (int bit = 0; bit < axis.bits; ++bit) frequency += std::ldexp(i >> bit & 1, -1 - bit);
            // Sampling repeats the spectrum at every whole frequency.
            const double gain = gaussian(frequency) + gaussian(1 - frequency);
            gains.push_back(gain < 1e-9 ? 0 : static_cast<float>(gain)); // Denormal products would slow a CPU.
        }
    }
    return gains;
}

} // namespace

double Response::sigma() const {
    return std::sqrt(std::numbers::ln2 / 2) / (std::numbers::pi * cutoff);
}

Filter::Filter(ceria::TaskManager& manager, ceria::Where where, Response response)
    : manager_(manager), where_(where), response_(response), turns_(manager.adopt(make_turns())) {
    const std::string options = fmt::format("-DGROUP_ITEMS={} -DGROUP_POINTS={}", group_items, group_points);
    manager.gpu_register_task(ForwardRows, "fft_filter.cl", "forward_rows", options);
    manager.gpu_register_task(FilterColumns, "fft_filter.cl", "filter_columns", options);
    manager.gpu_register_task(InverseRows, "fft_filter.cl", "inverse_rows", options);
    manager.register_task(ForwardRows, forward_rows);
    manager.register_task(FilterColumns, filter_columns);
    manager.register_task(InverseRows, inverse_rows);
}

void Filter::spawn(ceria::TaskGroup& tasks, Shape shape, std::span<const std::uint8_t> source,
                   std::span<std::uint8_t> result) const {
    using ceria::in, ceria::inout, ceria::overwrite;

    // What lies further away changes a sample by less than a hundredth of a level.
    const auto margin = static_cast<std::int32_t>(std::ceil(4.5 * response_.sigma()));
    const Axis x = axis_for(static_cast<std::int32_t>(shape.width), margin);
    const Axis y = axis_for(static_cast<std::int32_t>(shape.height), margin);
    const std::vector<Piece> pieces = pieces_for(x, y, static_cast<std::int32_t>(shape.channels), response_.high_pass);
    const auto rows = [&](auto image, std::int32_t first, std::int32_t end) {
        const std::size_t row_samples = shape.width * shape.channels;
        return image.subspan(first * row_samples, (std::min(end, y.size) - first) * row_samples);
    };

    // The tasks keep these Buffers alive. The spectra never leave the worker that needs them, and a piece that reuses
    // a slot is ordered after its last user.
    const ceria::Buffer<float> gains = manager_.adopt(make_gains(response_.cutoff, x, y));
    const std::size_t slot_points = pieces.front().points();
    const std::size_t slots = std::min(pieces.size(), scratch_points / slot_points);
    const ceria::Buffer<Complex> scratch = manager_.allocate<Complex>(slots * slot_points);

    for (std::size_t i = 0; i < pieces.size(); ++i) {
        const Piece& piece = pieces[i];
        const ceria::Buffer<Complex> spectra = scratch.slice(i % slots * slot_points, piece.points());
        const std::span from = rows(source, piece.first_row, piece.top + y.step() + margin);
        const std::span to = rows(result, piece.top, piece.top + y.step());
        const bool whole_rows = piece.layers == x.tiles() * piece.colours;
        const auto launch = [&](ceria::HTask task) {
            task.NDrange({piece.points() / group_points * group_items}, {group_items}).set_cpu(where_).spawn();
        };
        launch(tasks.create_task(ForwardRows, piece, in(turns_), in(from), overwrite(spectra)));
        launch(tasks.create_task(FilterColumns, piece, in(turns_), in(gains), inout(spectra)));
        launch(tasks.create_task(InverseRows, piece, in(turns_), in(spectra), in(from),
                                 whole_rows ? overwrite(to) : inout(to)));
    }
}

void Filter::apply(Shape shape, std::span<const std::uint8_t> source, std::span<std::uint8_t> result) const {
    ceria::TaskGroup tasks(manager_);
    spawn(tasks, shape, source, result);
    tasks.wait();
}

} // namespace fft_filter

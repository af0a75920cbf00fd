// The fft_filter example's low pass, on an image that is already decoded.

#include "Workloads.h"
#include "fft_filter/Filter.h"
#include "fft_filter/Reference.h"
#include "peers/Ways.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace bench {
namespace {

/// Noise, and room for its filtered copy.
struct Picture final : Problem {
    explicit Picture(std::size_t side) : shape{side, side, 3}, source(shape.samples()), result(shape.samples()) {
        std::ranges::generate(source,
                              [random = std::mt19937()]() mutable { return static_cast<std::uint8_t>(random()); });
    }

    void reset() override { std::ranges::fill(result, 0); }
    /// A wrong sample throws, with its place.
    [[nodiscard]] bool solved() const override {
        ceria::TaskGroup tasks(checker);
        fft_filter::spawn_check(tasks, response, shape, source, result).wait();
        return true;
    }

    fft_filter::Response response;
    fft_filter::Shape shape;
    std::vector<std::uint8_t> source;
    std::vector<std::uint8_t> result;
    mutable ceria::TaskManager checker;
};

} // namespace

Rows fft_ways(const Settings& settings) {
    Picture picture(settings.size(2000, 40));
    Ways ways;
    std::vector<Contender> contenders;
    for (Way& way : ways) {
        const fft_filter::Filter filter(way.manager, way.where, picture.response);
        way.warm_up();
        contenders.push_back({way.name, &picture, 1,
                              [filter, &picture] { filter.apply(picture.shape, picture.source, picture.result); }});
    }
    return {ways.race(settings,
                      fmt::format("a low pass of {0} x {0} RGB pixels in ordinary memory", picture.shape.width),
                      contenders)};
}

} // namespace bench

#include "problems/Slices.h"

#include <random>

namespace bench {

namespace {

/// Ragged sizes are spread over eight powers of two, like the rows of a sparse matrix.
std::uint32_t words_of(Slices::Shape shape, std::size_t task, std::minstd_rand& random) {
    std::size_t words = Slices::slice_words;
    if (shape == Slices::Shape::two_sizes && task % 2 != 0) words /= 2;
    if (shape == Slices::Shape::boxes) words = Slices::box_face * (1 + random() % 16);
    if (shape == Slices::Shape::ragged) {
        const std::size_t most = Slices::most_words >> random() % 8;
        words = most - random() % (most / 2);
    }
    return static_cast<std::uint32_t>(words);
}

} // namespace

Slices::Slices(Shape shape, std::size_t tasks) : states_groups_(shape != Shape::ragged && shape != Shape::boxes) {
    std::minstd_rand random(1); // NOLINT(cert-msc32-c, cert-msc51-cpp): every run gets the same tasks
    std::size_t end = right + most_words;
    for (std::size_t task = 0; task < tasks; ++task) {
        const std::uint32_t words = words_of(shape, task, random);
        tasks_.push_back({end, words, shape == Shape::two_kernels && task % 2 != 0, shape == Shape::boxes});
        end += (words + slice_words - 1) / slice_words * slice_words;
    }
    expected_.resize(end);
    result_.resize(end);
    fill(expected_, 1);
}

void Slices::reset() {
    for (const Task& task : tasks_) {
        for (std::size_t i = 0; i < task.words; ++i) {
            std::uint32_t& word = expected_[task.output + i];
            word = (task.is_blend5 ? 5 : 3) * word + expected_[left + i] + expected_[right + i];
        }
    }
}

} // namespace bench

#include "problems/Slices.h"

namespace bench {

Slices::Slices(Shape shape, std::size_t tasks) : expected_((2 + tasks) * slice_words), result_(expected_.size()) {
    fill(expected_, 1);
    tasks_.reserve(tasks);
    for (std::size_t task = 0; task < tasks; ++task) {
        const bool is_odd = task % 2 != 0;
        const std::uint32_t words = shape == Shape::two_sizes && is_odd ? slice_words / 2 : slice_words;
        tasks_.push_back({(2 + task) * slice_words, words, shape == Shape::two_kernels && is_odd});
    }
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

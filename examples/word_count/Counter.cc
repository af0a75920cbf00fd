#include "Counter.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace word_count {
namespace {

constexpr std::size_t window_count = 4;
constexpr std::size_t read_ahead = 2;
constexpr std::size_t page_bytes = 4096;

/// Whole chunks of about 8 MiB in all, but few enough that the tasks of tiny chunks take little memory.
std::size_t window_bytes_for(std::size_t chunk) {
    return chunk * std::clamp<std::size_t>((std::size_t{8} << 20) / chunk, 1, 4096);
}

} // namespace

/// One buffer with its tasks. It goes round: `read`, `count`, `collect`.
class Counter::Window {
public:
    Window(const Counter& counter, std::size_t index)
        : counter_(counter), buffer_(counter.buffers_.subspan(index * counter.window_bytes_, counter.window_bytes_)),
          tasks_(counter.manager_) {}

    void read(Input& input) { input.spawn_reads(tasks_, buffer_, reads_); }

    /// Waits for the reads and spawns the chunks' tasks. `last` is the input's latest byte, before and after.
    Filled count(std::uint8_t& last) {
        tasks_.wait();
        const Filled filled = reads_.filled();
        const std::span<const std::uint8_t> text = buffer_.first(filled.size);
        split_words_ = split_words(last, text, counter_.chunk_);
        if (!text.empty()) last = text.back();
        counts_.resize(groups_in(text.size(), counter_.chunk_));
        spawn_chunks(tasks_, counter_.where_, text, counter_.chunk_, counts_);
        return filled;
    }

    /// Waits for the tasks, and returns the lines and words counted since the last call.
    Counts collect() {
        tasks_.wait();
        Counts counts = sum(counts_);
        counts.words -= std::exchange(split_words_, 0);
        counts_.clear();
        return counts;
    }

private:
    const Counter& counter_;
    std::span<std::uint8_t> buffer_;
    Reads reads_;
    std::vector<GroupCount> counts_;
    std::uint64_t split_words_ = 0;
    ceria::TaskGroup tasks_; ///< Last, so that it waits before the rest goes.
};

Counter::Counter(ceria::TaskManager& manager, ceria::Where where, std::size_t chunk)
    : manager_(manager), where_(where), chunk_(chunk), window_bytes_(window_bytes_for(chunk)),
      // Asking for pinned memory opens the device.
      memory_(where == ceria::CPU_ANY ? std::pmr::new_delete_resource() : manager.pinned_memory()) {
    register_command(manager);
    const std::size_t bytes = window_count * window_bytes_;
    buffers_ = {static_cast<std::uint8_t*>(memory_->allocate(bytes, page_bytes)), bytes};
}

Counter::~Counter() {
    memory_->deallocate(buffers_.data(), buffers_.size(), page_bytes);
}

Outcome Counter::count(Input& input) {
    std::array<Window, window_count> windows{{{*this, 0}, {*this, 1}, {*this, 2}, {*this, 3}}};
    for (std::size_t turn = 0; turn < read_ahead; ++turn) windows[turn].read(input);

    Outcome outcome;
    std::uint8_t last = ' ';
    for (std::size_t turn = 0;; ++turn) {
        const Filled filled = windows[turn % window_count].count(last);
        outcome.counts.bytes += filled.size;
        if (filled.size < window_bytes_) {
            outcome.error = {filled.error, std::generic_category()};
            break;
        }
        Window& oldest = windows[(turn + read_ahead) % window_count];
        outcome.counts += oldest.collect();
        oldest.read(input);
    }
    for (Window& window : windows) outcome.counts += window.collect();
    input.consumed(outcome.counts.bytes);
    return outcome;
}

} // namespace word_count

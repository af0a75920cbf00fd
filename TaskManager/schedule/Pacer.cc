#include "schedule/Pacer.h"

#include <chrono>
#include <cmath>
#include <numeric>
#include <utility>

namespace ceria::detail {

namespace {

/// A list costs a card some 10 µs.
constexpr float card_list_seconds = 250e-6F;
/// A CPU device may wait a few milliseconds for a core. Lists any shorter would measure that, and shrink to one task.
constexpr float cpu_list_seconds = 16e-3F;
/// A task holds back the end of a short one by no more than this.
constexpr float longest_delay = 1e-3F;
/// Behind the one that runs.
constexpr float lists_ahead = 2;
/// Of kernels that have not been measured. On a CPU device each further list may have to compile for other sizes.
constexpr float unmeasured_in_a_cards_list = 64;
constexpr float unmeasured_in_a_cpus_list = full_list_tasks;
/// A task is long beside others that take less than this part of its time.
constexpr float long_ratio = 4;
/// In bytes a second. Whatever of a list's time its copies could explain is not put down to its kernels.
constexpr float slowest_copy_rate = 4e9F;
constexpr float shortest_seconds = 1e-8F;

} // namespace

void Pacer::fit_to(const DeviceLimits& limits, bool fuses) {
    if (limits.groups_at_once == 0) return;
    const bool is_card = limits.compute_units != 0;
    list_seconds_ = is_card ? card_list_seconds : cpu_list_seconds;
    guess_ = list_seconds_ / (is_card ? unmeasured_in_a_cards_list : unmeasured_in_a_cpus_list);
    least_waves_ = fuses ? 0 : waves_of_a_launch;
}

/// Of one wave.
float Pacer::seconds_of(const Share& share) const {
    return share.time->is_measured ? share.time->seconds : guess_;
}

/// A list has time for its longest task and a little more, and welcomes tasks that are not long beside that.
void Pacer::enter(const Load& load) {
    KernelTime& time = *load.time;
    if (std::exchange(time.list, list_) != list_) {
        time.share = static_cast<std::uint32_t>(shares_.size());
        shares_.push_back({&time});
    }
    shares_[time.share].widest = load.waves;
    const float longest = time.is_measured ? time.seconds * std::max(load.waves, 1.0F) : 0;
    most_work_ = std::max(most_work_, list_seconds_ + longest);
    longest_welcome_ = std::max(longest_welcome_, std::min(list_seconds_, longest_delay) + long_ratio * longest);
    welcomes_unmeasured_ = welcomes_unmeasured_ || !time.is_measured || is_long(longest);
}

void Pacer::add_slow(const Load& load, std::uint32_t depth) {
    if (slowest_.size() <= depth) slowest_.resize(depth + 1);
    slowest_[depth] = std::max(slowest_[depth], load.time->seconds);
}

bool Pacer::is_too_deep(std::uint32_t depth) const {
    const auto end = slowest_.begin() + std::min<std::ptrdiff_t>(depth, std::ssize(slowest_));
    return is_long(std::accumulate(slowest_.begin(), end, 0.0F));
}

/// Nothing tells which tasks are on the longest chain, so each link counts as the list's average task.
float Pacer::chain_seconds(const std::vector<Share>& shares, std::uint32_t depth) const {
    float longest = 0;
    float sum = 0;
    std::uint32_t tasks = 0;
    for (const Share& share : shares) {
        longest = std::max(longest, seconds_of(share));
        sum += seconds_of(share) * static_cast<float>(share.tasks);
        tasks += share.tasks;
    }
    return tasks == 0 ? 0 : std::max(longest, sum / static_cast<float>(tasks) * static_cast<float>(depth));
}

float Pacer::expected_seconds(const std::vector<Share>& shares, std::uint32_t depth) const {
    float work = 0;
    for (const Share& share : shares) work += seconds_of(share) * share.waves;
    return std::max(work, chain_seconds(shares, depth));
}

float Pacer::close(std::uint32_t depth, bool is_front) {
    const float expected = expected_seconds(shares_, depth);
    const bool is_measured = std::ranges::all_of(shares_, [](const Share& share) { return share.time->is_measured; });
    const float ahead = guess_ == 0 ? 0 : !is_measured ? lists_ahead * list_seconds_ : is_front ? work_ : expected;
    if (sent_.empty()) oldest_since_ = Clock::now();
    if (spare_.empty()) spare_.emplace_back();
    sent_.push_back({std::exchange(shares_, std::move(spare_.back())), depth, expected, ahead});
    spare_.pop_back();
    ++list_;
    slowest_.clear();
    work_ = longest_welcome_ = 0;
    most_work_ = -1;
    welcomes_unmeasured_ = false;
    count_ahead();
    return expected;
}

/// The error of the forecast is shared among the list's kernels, by how much of its time each was thought to take.
void Pacer::learn(const TaskList& list, bool may_have_waited) {
    std::vector<Share>& shares = sent_.front().shares;
    const bool is_telling =
        !list.error && !list.is_urgent && !may_have_waited && list.timeout == Clock::duration::zero();
    if (guess_ != 0 && !shares.empty() && is_telling) {
        const auto bytes = static_cast<float>(list.work.bytes_uploaded + list.work.bytes_downloaded);
        const float seconds = std::max(list.device_seconds - bytes / slowest_copy_rate, list.device_seconds / 16);
        const float error = seconds / expected_seconds(shares, sent_.front().depth);
        const auto weight_of = [&](const Share& share) { return seconds_of(share) * std::max(share.waves, 1.0F); };
        const float heaviest = weight_of(std::ranges::max(shares, {}, weight_of));
        for (const Share& share : shares) {
            KernelTime& time = *share.time;
            const float blame = time.is_measured ? weight_of(share) / heaviest : 1;
            const float measured = std::max(seconds_of(share) * std::pow(error, blame), shortest_seconds);
            // A driver may compile a kernel at its first launch.
            if (!std::exchange(time.has_run, true) && measured > guess_) continue;
            time.earlier_seconds = time.is_measured ? time.seconds : measured;
            time.seconds = measured;
            time.is_measured = true;
        }
    }
    shares.clear();
    spare_.push_back(std::move(shares));
    sent_.pop_front();
    oldest_since_ = Clock::now();
    count_ahead();
}

void Pacer::count_ahead() {
    float seconds = 0;
    for (std::size_t i = 1; i < sent_.size(); ++i) seconds += sent_[i].ahead;
    is_ahead_ = seconds >= lists_ahead * list_seconds_;
}

void Pacer::look_at_clock() {
    if (sent_.size() < 2 || is_ahead_) return;
    const float running = std::chrono::duration<float>(Clock::now() - oldest_since_).count();
    is_ahead_ = running >= sent_.front().expected + lists_ahead * list_seconds_ && sent_.front().expected != 0;
}

} // namespace ceria::detail

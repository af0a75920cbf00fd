#include "memory/Arenas.h"

#include "support/Bytes.h"

#include <algorithm>
#include <iterator>

namespace ceria::detail {

namespace {

constexpr std::uint64_t run_bytes = 4 * MiB;

} // namespace

bool Arenas::refill(Span& unused, std::uint64_t bytes, std::uint64_t alignment) {
    give_back(unused);
    for (Runs& runs : runs_) give_back(runs.freed);
    std::optional<Span> run = take_run(bytes, alignment);
    if (!run) {
        give_back_runs();
        run = take_run(bytes, alignment);
    }
    unused = run.value_or(Span{});
    return run.has_value();
}

std::optional<Allocation> Arenas::allocate_lowest(std::uint64_t bytes, std::uint64_t alignment, Use use) {
    give_back_runs();
    for (const auto& entry : free_by_address_) {
        const auto [begin, room] = entry;
        const std::uint64_t padding = padding_at(begin, alignment);
        if (padding + bytes > room) continue;
        remove({begin, room});
        Span rest{begin + padding + bytes, room - padding - bytes};
        give_back(rest);
        in_use_ += bytes;
        return Allocation{begin + padding, bytes, static_cast<std::uint32_t>(padding), use};
    }
    return std::nullopt;
}

bool Arenas::take_again(const Allocation& allocation) {
    give_back_runs();
    const DeviceAddress begin = allocation.address - allocation.padding;
    const DeviceAddress end = allocation.address + allocation.bytes;
    const auto next = free_by_address_.upper_bound(begin);
    if (next == free_by_address_.begin()) return false;
    const Span whole{std::prev(next)->first, std::prev(next)->second};
    if (whole.begin + whole.bytes < end) return false;
    remove(whole);
    Span before{whole.begin, begin.offset() - whole.begin.offset()};
    Span after{end, whole.begin.offset() + whole.bytes - end.offset()};
    give_back(before);
    give_back(after);
    in_use_ += allocation.bytes;
    return true;
}

std::optional<Arenas::Span> Arenas::take_run(std::uint64_t bytes, std::uint64_t alignment) {
    if (free_by_size_.empty()) return std::nullopt;
    const auto fits = [&](const auto& entry) { return padding_at(entry.second, alignment) + bytes <= entry.first; };
    // The smallest span that gives a whole run, else the largest there is.
    auto chosen = free_by_size_.lower_bound({std::max(bytes, run_bytes), {}});
    chosen = std::find_if(chosen, free_by_size_.end(), fits);
    if (chosen == free_by_size_.end()) {
        const auto smaller = std::find_if(free_by_size_.rbegin(), free_by_size_.rend(),
                                          [&](const auto& entry) { return entry.first < bytes || fits(entry); });
        if (smaller == free_by_size_.rend() || !fits(*smaller)) return std::nullopt;
        chosen = std::prev(smaller.base());
    }

    const Span whole{chosen->second, chosen->first};
    remove(whole);
    const std::uint64_t wanted = std::max(run_bytes, padding_at(whole.begin, alignment) + bytes);
    const Span run{whole.begin, std::min(whole.bytes, wanted)};
    Span rest{run.begin + run.bytes, whole.bytes - run.bytes};
    give_back(rest);
    return run;
}

std::vector<Arenas::Arena> Arenas::number(std::span<const std::uint64_t> sizes) const {
    std::vector<Arena> arenas;
    for (std::uint32_t next = first_arena; arenas.size() < sizes.size(); ++next) {
        if (!sizes_.contains(next)) arenas.push_back({next, sizes[arenas.size()]});
    }
    return arenas;
}

void Arenas::add(const Arena& arena) {
    sizes_.emplace(arena.number, arena.bytes);
    total_ += arena.bytes;
    Span whole{{arena.number, 0}, arena.bytes};
    give_back(whole);
}

std::vector<std::uint32_t> Arenas::take_empty(std::uint64_t limit) {
    give_back_runs();
    std::vector<std::uint32_t> taken;
    for (const auto& [number, bytes] : sizes_) {
        if (bytes >= limit || !free_by_size_.contains({bytes, {number, 0}})) continue;
        remove({{number, 0}, bytes});
        total_ -= bytes;
        taken.push_back(number);
    }
    for (const std::uint32_t number : taken) sizes_.erase(number);
    return taken;
}

void Arenas::give_back_runs() {
    for (Runs& runs : runs_) {
        give_back(runs.unused);
        give_back(runs.freed);
    }
}

void Arenas::give_back(Span& span) {
    Span merged = std::exchange(span, {});
    if (merged.bytes == 0) return;
    if (const auto after = free_by_address_.find(merged.begin + merged.bytes); after != free_by_address_.end()) {
        merged.bytes += after->second;
        remove({after->first, after->second});
    }
    if (const auto after = free_by_address_.lower_bound(merged.begin); after != free_by_address_.begin()) {
        const Span before{std::prev(after)->first, std::prev(after)->second};
        if (before.begin + before.bytes == merged.begin) {
            merged = {before.begin, before.bytes + merged.bytes};
            remove(before);
        }
    }
    free_by_address_.emplace(merged.begin, merged.bytes);
    free_by_size_.emplace(merged.bytes, merged.begin);
}

void Arenas::remove(Span span) {
    free_by_address_.erase(span.begin);
    free_by_size_.erase({span.bytes, span.begin});
}

} // namespace ceria::detail

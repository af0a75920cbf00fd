#include "graph/LoopBundle.h"

#include "graph/BundleBuilder.h"
#include "graph/JoinedBundle.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace ceria::detail {

namespace {

using Tasks = std::span<const std::shared_ptr<const Task>>;

/// Null if they cannot run as one on a device.
std::shared_ptr<Bundle> bundle_of_kernels(Tasks tasks) {
    const BundleBuilder::Buffers tiled = tiled_buffers_of(tasks);
    BundleBuilder builder(tiled, BundleBuilder::Length::any);
    for (const std::shared_ptr<const Task>& task : tasks) {
        if (task->function != nullptr || !may_be_bundled(*task) || !builder.add(task)) return nullptr;
    }
    return builder.finish();
}

/// Its task only holds the ranges, while the members run as its children.
std::shared_ptr<Bundle> bundle_of_any(Tasks tasks) {
    auto bundle = std::make_shared<Bundle>();
    bundle->is_unsuited = true;
    std::vector<Span> spans;
    for (const std::shared_ptr<const Task>& task : tasks) {
        bundle->members.push_back({{}, task.get()});
        for (const Access& access : task->accesses) {
            if (!access.is_ordered()) continue;
            // What lies between the rows of lent memory may be gone, or be a Buffer.
            const Region region = access.buffer() == nullptr ? access.region() : access.region().hull();
            for (std::size_t row = 0; row < region.rows; ++row)
                spans.push_back({region.row(row).begin, region.row(row).end(), access.buffer(), access.writes});
        }
    }
    for (const Span& span : joined(std::move(spans))) {
        bundle->parts.push_back(
            part_of({span.begin, span.end - span.begin}, mode_of_part(true, span.writes), span.buffer));
    }
    return bundle;
}

} // namespace

std::shared_ptr<Bundle> loop_bundle_of(Tasks tasks, bool may_be_whole) {
    std::shared_ptr<Bundle> bundle = may_be_whole ? bundle_of_kernels(tasks) : nullptr;
    if (!bundle) bundle = bundle_of_any(tasks);
    for (Argument& part : bundle->parts) {
        if (part.mode == Mode::overwrite) part.mode = Mode::inout;
    }
    for (const std::shared_ptr<const Task>& task : tasks) {
        for (const Access& access : task->accesses) {
            if (access.is_ordered()) bundle->loop_ranges.push_back({access.region(), access.writes});
        }
    }
    bundle->description = fmt::format("the loop over {} and {} more", describe(*tasks.front()), tasks.size() - 1);
    bundle->joined = joined_bundle_of(*bundle);
    return bundle;
}

bool is_written_in(const Bundle& bundle, const Region& bytes) {
    const auto is_in_part = [&](const Argument& part) { return region_of_part(part).contains(bytes); };
    const auto writes_them = [&](const Bundle::Range& range) { return range.writes && range.region.meets(bytes); };
    return std::ranges::any_of(bundle.parts, is_in_part) && std::ranges::any_of(bundle.loop_ranges, writes_them);
}

} // namespace ceria::detail

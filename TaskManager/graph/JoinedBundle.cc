#include "graph/JoinedBundle.h"

#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

/// Core spends as long on this many parts as a card does on a launch. Sparing fewer would not pay for the replay being
/// written a second time.
constexpr std::size_t fewest_parts_spared = 16;

} // namespace

std::shared_ptr<Bundle> joined_bundle_of(const Bundle& bundle) {
    std::vector<Argument> parts;
    std::vector<Bundle::Area> areas;
    for (const Bundle::Area& area : bundle.areas) {
        std::span own = std::span(bundle.parts).subspan(area.first_part, area.end_part - area.first_part);
        const bool touches = !areas.empty() && !areas.back().has_gaps && !area.has_gaps &&
                             areas.back().region.end() == area.region.begin &&
                             parts.back().buffer == own.front().buffer;
        if (!touches) areas.push_back({{area.region.begin, 0}, parts.size(), 0, area.has_gaps});
        if (touches && parts.back().mode == own.front().mode) {
            parts.back().count += own.front().count;
            own = own.subspan(1);
        }
        parts.insert(parts.end(), own.begin(), own.end());
        areas.back().region.width += area.region.width;
        areas.back().end_part = parts.size();
    }
    if (areas.empty() || parts.size() + fewest_parts_spared > bundle.parts.size()) return nullptr;
    auto joined = std::make_shared<Bundle>();
    static_cast<BundlePlan&>(*joined) = bundle;
    joined->parts = std::move(parts);
    joined->areas = std::move(areas);
    return joined;
}

} // namespace ceria::detail

#include "gpu/CommandGraph.h"

#include <algorithm>
#include <numeric>

namespace ceria::detail {

command::HostCopy* Command::host_copy() {
    if (auto* upload = std::get_if<command::Upload>(&work)) return upload;
    return std::get_if<command::Download>(&work);
}

command::Invocation* Command::invocation() {
    if (auto* launch = std::get_if<command::Launch>(&work)) return launch;
    return std::get_if<command::Call>(&work);
}

std::size_t Command::steps() const {
    struct Count {
        std::size_t operator()(const command::Join& /*join*/) const { return 0; }
        std::size_t operator()(const command::HostCopy& copy) const { return copy.pieces.size(); }
        std::size_t operator()(const command::Fill& fill) const { return fill.runs.size(); }
        std::size_t operator()(const command::Move& move) const { return move.runs.size(); }
        std::size_t operator()(const command::Launch& launch) const { return launch.launches(); }
        std::size_t operator()(const command::Call& /*call*/) const { return 1; }
        std::size_t operator()(const command::Replay& /*replay*/) const { return 1; }
    };
    return std::visit(Count(), work);
}

void CommandGraph::sort() {
    order.resize(commands.size());
    std::iota(order.begin(), order.end(), 0);
    const auto level = [this](CommandIndex index) { return commands[index].level; };
    if (!std::ranges::is_sorted(order, {}, level)) std::ranges::stable_sort(order, {}, level);
}

} // namespace ceria::detail

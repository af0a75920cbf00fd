#include "Causes.h"

#include <tuple>
#include <utility>

namespace tool {

void Causes::Total::add(const Total& other) {
    arguments.insert(other.arguments.begin(), other.arguments.end());
    count += other.count;
    bytes += other.bytes;
    took += other.took;
}

Causes::Causes(const Manager& manager) {
    for (const Task& task : manager.tasks) {
        Text& name = names_.try_emplace(Site::of(task), task.name).first->second;
        if (name != task.name) name = task.command;
    }
    std::map<std::tuple<Site, Cause::Work, Cause::Range, Text, std::uint32_t>, Total> totals;
    for (const Cause& cause : manager.causes) {
        const Site site = cause.task == 0 ? Site() : Site::of(manager.task(cause.task));
        Total& total = totals
                           .try_emplace({site, cause.work, cause.range, cause.detail, cause.argument},
                                        Total{site, cause.work, cause.range, cause.detail})
                           .first->second;
        if (cause.argument != 0) total.arguments.insert(cause.argument);
        total.count += cause.count;
        total.bytes += cause.bytes;
        total.took += cause.took;
    }
    for (auto& [key, total] : totals) totals_.push_back(std::move(total));
}

} // namespace tool

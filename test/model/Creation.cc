#include "Creation.h"

#include "Arithmetic.h"
#include "Trace.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace ceria::model {

namespace {

detail::Argument argument_of(const Region& input, const Routes& routes) {
    return routes(input.store).with(input, [](const auto& range) -> detail::Argument { return in(range); });
}

/// With no reducer unless it reduces.
detail::Reduction argument_of(const Output& output, const Routes& routes) {
    return routes(output.region.store).with(output.region, [mode = output.mode](const auto& range) {
        if (mode == Mode::sum) return reduce(range, std::plus{}, identity(mode));
        if (mode == Mode::min) return reduce(range, std::ranges::min, identity(mode));
        if (mode == Mode::max) return reduce(range, std::ranges::max, identity(mode));
        if (mode == Mode::compose) return reduce(range, compose, identity(mode));
        if (mode == Mode::add) return detail::Reduction{detail::BufferArgument{commute(range)}, nullptr};
        return detail::Reduction{detail::BufferArgument{mode == Mode::fill ? overwrite(range) : inout(range)}, nullptr};
    });
}

template <class Maker>
HTask create_copy_in(Maker& maker, const Task& task, Id id, const Routes& routes) {
    const Region& target = task.outputs.front().region;
    return routes(task.input.store).with(task.input, [&](const auto& from) {
        return routes(target.store).with(target, [&](const auto& to) {
            const auto line = static_cast<int>(id);
            return task.count ? maker.create_copy(from, to, integer_in(*task.count, routes), file_name, line)
                              : maker.create_copy(from, to, file_name, line);
        });
    });
}

template <class Maker>
HTask create_in(Maker& maker, const Task& task, Id id, const Routes& routes, Hooks hooks) {
    if (task.code == Code::sync) return maker.create_sync_task(file_name, static_cast<int>(id));
    if (task.code == Code::copy) return create_copy_in(maker, task, id, routes);

    std::array<detail::Reduction, 2> outputs{};
    std::array<Word, 2> sizes{};
    std::array<Layout, 3> layouts{layout_of(task.input)};
    Word modes = task.throws ? id << 16U : 0;
    for (std::size_t i = 0; i < task.outputs.size(); ++i) {
        outputs.at(i) = argument_of(task.outputs[i], routes);
        sizes.at(i) = Word(task.outputs[i].region.size());
        layouts.at(i + 1) = layout_of(task.outputs[i].region);
        modes |= Word(task.outputs[i].mode) << (8 * i);
    }
    if (task.scratch) {
        outputs[1].range = {scratch<Word>(*task.scratch)};
        sizes[1] = *task.scratch;
        modes |= scratch_mode << 8U;
    }
    const auto output = [&](std::size_t i) {
        return outputs.at(i).reducer ? detail::to_argument(outputs.at(i)) : outputs.at(i).range;
    };
    const Word own_salt = task.own_salt.value_or(salt_of(id));
    const detail::Argument salt = task.salt ? argument_of(*task.salt, routes) : detail::to_argument(own_salt);
    const auto make = [&](const auto&... second) {
        return maker.create_task(job_of(task, id, std::move(hooks)), salt, task.items, task.input.size(), sizes[0],
                                 sizes[1], modes, layouts[0].row, layouts[0].plane, layouts[1].row, layouts[1].plane,
                                 layouts[2].row, layouts[2].plane, argument_of(task.input, routes), output(0),
                                 second...);
    };
    HTask handle = task.outputs.size() == 1 && !task.scratch ? make() : make(output(1));
    return handle.NDrange({task.items});
}

} // namespace

detail::Argument integer_in(const Region& word, const Routes& routes) {
    const Route route = routes(word.store);
    if (route.words == nullptr) return argument_of(word, routes);
    return in(*reinterpret_cast<const std::int32_t*>(route.words + word.first));
}

HTask create(TaskManager& manager, TaskGroup* group, const Task& task, Id id, const Routes& routes, Hooks hooks) {
    return group != nullptr ? create_in(*group, task, id, routes, std::move(hooks))
                            : create_in(manager, task, id, routes, std::move(hooks));
}

} // namespace ceria::model

#include "program/fusion/Job.h"

#include "Dice.h"
#include "Gate.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

namespace ceria::test {
namespace {

using detail::check;
using Use = Parameter::Use;

/// A device works in place, and so fuses, only on ranges that are aligned as the source may expect.
constexpr std::size_t alignment = 128;
constexpr std::size_t aligned_words = alignment / sizeof(std::uint32_t);

cl::NDRange range_of(const Extent& extent) {
    const auto [x, y, z] = extent.sizes;
    return std::array{cl::NullRange, cl::NDRange(x), cl::NDRange(x, y), cl::NDRange(x, y, z)}.at(extent.dimensions);
}

std::uint32_t fold(Use use, std::uint32_t old, std::uint32_t next) {
    switch (use) {
    case Use::sum: return old + next;
    case Use::maximum: return std::max(old, next);
    case Use::exclusive_or: return old ^ next;
    default: return next;
    }
}

/// Calls `create_task` with arguments whose number is known only now.
template <class... Taken>
HTask create(TaskManager& manager, int command, std::span<const detail::Reduction> rest, const Taken&... taken) {
    if constexpr (sizeof...(Taken) < most_parameters) {
        if (!rest.empty()) {
            const detail::Argument next =
                rest[0].reducer ? detail::to_argument(rest[0]) : detail::to_argument(rest[0].range);
            return create(manager, command, rest.subspan(1), taken..., next);
        }
    }
    return manager.create_task(command, taken...);
}

} // namespace

FusionJob::FusionJob(const GeneratedKernel& kernel, std::uint64_t seed, bool is_ragged) : kernel_(kernel) {
    Dice dice(seed);
    globals_.fill(kernel.global);
    for (std::size_t task = 1; is_ragged && task < tasks; ++task) {
        offsets_[task].dimensions = kernel.global.dimensions;
        for (std::size_t d = 0; d < kernel.global.dimensions; ++d) {
            // Plain PoCL is no guide for larger ones.
            offsets_[task].sizes[d] = dice.pick({0, 1, 2, 3, 1000, 60000});
            // PoCL compiles for each local size that is chosen, so with none stated there are only two ranges.
            const bool shrinks = kernel.local.dimensions == 0 ? task % 2 == 0 : dice.one_in(2);
            if (shrinks) globals_[task].sizes[d] -= kernel.local.sizes[d];
        }
    }
    for (std::size_t task = 0; task < tasks; ++task) {
        for (const Parameter& parameter : kernel.parameters) {
            const bool is_shared = parameter.is_reduction() || (parameter.use == Use::in && dice.one_in(3));
            places_[task].push_back(task != 0 && is_shared ? places_[0][places_[task].size()] : start_.size());
            const std::size_t words = parameter.rows * (parameter.cols + margin);
            start_.resize(start_.size() + (words / aligned_words + 1 + dice.below(3)) * aligned_words);
        }
    }
    // With this bit clear, no word is an infinite `float` or a NaN.
    std::ranges::generate(start_, [&] { return dice.word() & ~(1U << 23U); });
}

FusionJob::Words FusionJob::run_plain(const ProgramBuilderRig& rig, const cl::Program& program) const {
    Words words = start_;
    cl::Kernel kernel(program, kernel_.name.c_str());
    for (std::size_t task = 0; task < tasks; ++task) {
        const std::vector<std::size_t>& places = places_[task];
        const auto word = [&](cl_uint index, std::size_t i) -> std::uint32_t& {
            const std::size_t cols = kernel_.parameters[index].cols;
            return words.at(places[index] + i / cols * (cols + margin) + i % cols);
        };
        std::vector<std::pair<cl_uint, cl::Buffer>> buffers;
        for (cl_uint index = 0; index < places.size(); ++index) {
            const Parameter& parameter = kernel_.parameters[index];
            if (parameter.use == Use::value) {
                check(kernel.setArg(index, parameter.type->size, &words[places[index]]), "setArg");
            } else if (parameter.use == Use::local) {
                check(kernel.setArg(index, cl::Local(parameter.words() * sizeof(std::uint32_t))), "setArg");
            } else {
                Words packed(parameter.words());
                for (std::size_t i = 0; i < packed.size() && !parameter.is_reduction(); ++i) packed[i] = word(index, i);
                check(kernel.setArg(index, buffers.emplace_back(index, rig.upload(packed)).second), "setArg");
            }
        }
        rig.launch(kernel, range_of(offsets_[task]), range_of(globals_[task]), range_of(kernel_.local));
        for (const auto& [index, buffer] : buffers) {
            const std::vector<int> packed = rig.download(buffer);
            for (std::size_t i = 0; i < packed.size(); ++i) {
                word(index, i) = fold(kernel_.parameters[index].use, word(index, i), packed[i]);
            }
        }
    }
    return words;
}

detail::Reduction FusionJob::argument(std::uint32_t* words, std::size_t task, std::size_t index) const {
    const Parameter& parameter = kernel_.parameters[index];
    std::uint32_t* const first = words + places_[task][index];
    const std::size_t ld = parameter.cols + margin;
    const auto range = tile(std::span(first, parameter.rows * ld), ld, 0, 0, parameter.rows, parameter.cols);
    switch (parameter.use) {
    case Use::value: return {{{first, 1, parameter.type}}, nullptr};
    case Use::local: return {{local<std::uint32_t>(parameter.cols)}, nullptr};
    case Use::in: return {{in(range)}, nullptr};
    case Use::inout: return {{inout(range)}, nullptr};
    case Use::overwrite:
        return {{globals_[task].sizes == kernel_.global.sizes ? detail::to_argument(overwrite(range))
                                                              : detail::to_argument(inout(range))},
                nullptr};
    case Use::sum: return reduce(range, std::plus{}, 0);
    case Use::maximum: return reduce(range, std::ranges::max, 0);
    default: return reduce(range, std::bit_xor{}, 0);
    }
}

FusionJob::Words FusionJob::run(TaskManager& manager, int command) const {
    Words room(start_.size() + aligned_words);
    void* aligned = room.data();
    std::size_t space = std::span(room).size_bytes();
    auto* const words = static_cast<std::uint32_t*>(std::align(alignment, 1, aligned, space));
    std::ranges::copy(start_, words);

    Gate gate;
    const HTask opener = manager.create_task([&] { gate.pass(); }).spawn();
    for (std::size_t task = 0; task < tasks; ++task) {
        std::vector<detail::Reduction> arguments;
        for (std::size_t i = 0; i < kernel_.parameters.size(); ++i) arguments.push_back(argument(words, task, i));
        create(manager, command, arguments)
            .NDrange(globals_[task], kernel_.states_local ? Extent() : kernel_.local, offsets_[task])
            .set_cpu(gpu(0))
            .wait_for(opener)
            .spawn();
    }
    static_cast<void>(manager.stats()); // Core reads all that has been spawned.
    gate.open();
    manager.wait_all();
    return {words, words + start_.size()};
}

} // namespace ceria::test

#pragma once

#include "Languages.h"
#include "ScriptedDevice.h"

#include <ceria/ceria.h>

#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace ceria::test {

using Word = std::uint32_t;
using Words = std::vector<Word>;

enum class Bench { scripted, real, real_in_place };

/// A manager on scripted or real devices with the same few commands, each with a CPU twin.
struct Workshop {
    enum Command : int {
        Increment, ///< (inout x): adds one to each word.
        Assign,    ///< (in x, overwrite y)
        Add,       ///< (in x, reduce or inout y): adds x to y, word by word.
        Number,    ///< (overwrite y): sets each word to its index.
    };

    TaskManager& start(Bench bench = Bench::scripted, Config config = plain_config()) {
        const auto each = [](auto step) {
            return [step](const ScriptedCall& call) {
                for (std::size_t i = 0; i < call.items; ++i) step(call, i);
            };
        };
        script.kernels = {
            {"increment", "p", each([](auto& call, std::size_t i) { ++call.words(0)[i]; })},
            {"assign", "pp", each([](auto& call, std::size_t i) { call.words(1)[i] = call.words(0)[i]; })},
            {"add", "pp", each([](auto& call, std::size_t i) { call.words(1)[i] += call.words(0)[i]; })},
            {"number", "p", each([](auto& call, std::size_t i) { call.words(0)[i] = static_cast<Word>(i); })}};
        if (bench == Bench::scripted) {
            manager.emplace(config, script.backend());
        } else {
            config.cache_dir = Config().cache_dir;
            config.devices = kernel_languages() == "cuda" ? "cuda" : "";
            config.zero_copy = bench == Bench::real_in_place;
            manager.emplace(config);
        }
        for (const Command command : {Increment, Assign, Add, Number}) {
            const std::string& name = script.kernels[command].name;
            bench == Bench::scripted ? manager->gpu_register_source(command, source, name)
                                     : register_kernel(*manager, command, source, name);
        }
        manager->register_task(Increment, [](Tile<Word> x) { visit(x, [&](Word& word, std::size_t) { ++word; }); });
        manager->register_task(Assign, [](Tile<const Word> x, Tile<Word> y) {
            visit(y, [&](Word& word, std::size_t i) { word = at(x, i); });
        });
        manager->register_task(Add, [](Tile<const Word> x, Tile<Word> y) {
            visit(y, [&](Word& word, std::size_t i) { word += at(x, i); });
        });
        manager->register_task(
            Number, [](Tile<Word> y) { visit(y, [&](Word& word, std::size_t i) { word = static_cast<Word>(i); }); });
        return *manager;
    }

    /// One or two scripted devices, some of them in place or peers.
    void vary_devices(unsigned seed) {
        script.seed = seed;
        script.devices = 1 + seed % 2;
        script.devices_in_place = seed % 5 == 0 ? 1 : 0;
        script.has_peers = seed % 4 == 1;
    }

    /// A task of one work item for each word of its last argument.
    template <class... Arguments>
    HTask task(Command command, Where where, const Arguments&... arguments) {
        const std::size_t words = std::array{detail::to_argument(arguments)...}.back().count;
        return manager->create_task(command, arguments...).NDrange({words}).set_cpu(where);
    }

    [[nodiscard]] std::uint64_t uploaded() const { return manager->stats().bytes_uploaded; }
    [[nodiscard]] std::uint64_t downloaded() const { return manager->stats().bytes_downloaded; }

    Script script;
    std::optional<TaskManager> manager;

private:
    static constexpr const char* source = R"(
        #define I get_global_id(0)
        kernel void increment(global uint* x) { ++x[I]; }
        kernel void assign(global const uint* x, global uint* y) { y[I] = x[I]; }
        kernel void add(global const uint* x, global uint* y) { y[I] += x[I]; }
        kernel void number(global uint* y) { y[I] = I; })";

    static Word at(Tile<const Word> x, std::size_t i) { return x(i / x.cols(), i % x.cols()); }

    template <class Step>
    static void visit(Tile<Word> x, Step step) {
        for (std::size_t i = 0; i < x.rows() * x.cols(); ++i) step(x(i / x.cols(), i % x.cols()), i);
    }
};

inline Words counting(std::size_t size, Word first = 0) {
    Words words(size);
    std::iota(words.begin(), words.end(), first);
    return words;
}

inline Words contents(const Buffer<Word>& buffer) {
    const View<const Word> view = buffer.read();
    return {view.begin(), view.end()};
}

} // namespace ceria::test

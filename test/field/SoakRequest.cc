#include "field/SoakRequest.h"

#include "Languages.h"

#include <fmt/core.h>

#include <chrono>
#include <numeric>
#include <stdexcept>

namespace ceria::test {

namespace {

using Word = std::uint32_t;

enum Command { Scale, Mix };

constexpr const char* soak_kernels = R"(
    kernel void scale(uint size, global const uint* input, global uint* spare, global uint* middle) {
        const uint i = get_global_id(0);
        if (i >= size) return;
        spare[i] = 3 * input[i];
        middle[i] = spare[i] + 1;
    }
    kernel void mix_in(uint size, global const uint* middle, global const uint* table, global uint* kept,
                       global uint* count) {
        const uint i = get_global_id(0);
        if (i < size) kept[i] = middle[i] + table[middle[i] % 256];
        if (i == 0) *count = (middle[0] - 1) / 3;
    })";

constexpr std::size_t group_items = 64;
constexpr Word table_words = 256;
constexpr Word untouched = 0xABABABAB;

Word reply_to(Word input) {
    const Word middle = 3 * input + 1;
    return middle + middle % table_words;
}

struct BadRequest : std::exception {};

template <class E>
bool is(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& thrown) {
        return dynamic_cast<const E*>(&thrown) != nullptr;
    }
}

std::string text_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& thrown) {
        return thrown.what();
    }
}

} // namespace

SoakServer::SoakServer() : manager({.devices = kernel_languages() == "cuda" ? "cuda" : Config().devices}) {
    register_kernel(manager, Scale, soak_kernels, "scale");
    register_kernel(manager, Mix, soak_kernels, "mix_in");
    manager.warm_up();
    std::vector<Word> words(table_words);
    std::iota(words.begin(), words.end(), 0);
    table = manager.adopt(std::move(words));
}

SoakRequest::Fate SoakRequest::fate_of(std::uint64_t number) {
    const std::uint64_t way = number / 100 % 3;
    switch (number % 100) {
    case 17: return static_cast<Fate>(way);
    case 50: return static_cast<Fate>(3 + way);
    case 83: return static_cast<Fate>(6 + way);
    default: return Fate::sound;
    }
}

SoakRequest::SoakRequest(std::uint64_t number)
    : number_(number), random_(number * 2654435761U + 1), fate_(fate_of(number)) {
    // Mostly up to 16 KiB, and now and then so large that a Buffer gets pages of its own.
    const std::size_t most_words = std::size_t{1} << (random_() % 64 == 0 ? 15 : random_() % 13);
    input_.resize(1 + random_() % most_words);
    std::iota(input_.begin(), input_.end(), static_cast<Word>(random_()));
    const std::size_t size = input_.size();
    input_[0] = static_cast<Word>(fate_ == Fate::count_too_large ? size + 1 : random_() % (size + 1));
    reply_.assign(size, untouched);
}

std::optional<HTask> SoakRequest::spawn(SoakServer& server, TaskGroup& group) {
    using namespace std::chrono_literals;
    const auto size = static_cast<Word>(input_.size());
    const auto now = std::chrono::steady_clock::now();
    const auto deadline = fate_ == Fate::late_from_the_start ? now
                          : fate_ == Fate::short_of_time     ? now + std::chrono::microseconds(1 << random_() % 14)
                                                             : now + 1h;
    const auto kernel = [&](Command command, const auto&... arguments) {
        const std::size_t items = (size + group_items - 1) / group_items * group_items;
        return HTask(
            group.create_task(command, size, arguments...).NDrange({items}, {group_items}).set_deadline(deadline));
    };

    if (fate_ == Fate::cancelled_first) group.cancel();
    if (fate_ == Fate::check_throws || random_() % 8 == 0) {
        const auto check = [is_bad = fate_ == Fate::check_throws](std::span<Word> /*input*/) {
            if (is_bad) throw BadRequest();
        };
        group.create_task(check, inout(input_)).set_deadline(deadline).spawn();
    }

    const Buffer<Word> kept = server.manager.allocate<Word>(size);
    const auto spawn_through = [&](auto&& middle) {
        kernel(Scale, in(input_), scratch<Word>(size), overwrite(middle)).spawn();
        HTask mix = fate_ == Fate::argument_refused
                        ? kernel(Mix, in(middle), 1.5, overwrite(kept), overwrite(count_))
                        : kernel(Mix, in(middle), in(server.table), overwrite(kept), overwrite(count_));
        if (fate_ == Fate::late_midway) mix.set_deadline(now);
        return mix.spawn();
    };
    // Half of the requests keep their temporary in lent memory.
    if (random_() % 2 == 0) middle_.resize(size);
    const HTask mix = middle_.empty() ? spawn_through(server.manager.allocate<Word>(size)) : spawn_through(middle_);
    group.create_copy(kept, reply_, in(count_)).set_deadline(deadline).spawn();

    if (fate_ == Fate::cancelled_in_flight) group.cancel();
    return fate_ == Fate::task_cancelled_after_then ? std::optional(mix) : std::nullopt;
}

bool SoakRequest::may_be_served() const {
    return fate_ == Fate::sound || fate_ == Fate::cancelled_in_flight || fate_ == Fate::task_cancelled_after_then ||
           fate_ == Fate::short_of_time;
}

bool SoakRequest::is_expected(const std::exception_ptr& error) const {
    if (!error) return may_be_served();
    if (fate_ == Fate::check_throws) return is<BadRequest>(error);
    if (fate_ < Fate::cancelled_first) return is<ArgumentError>(error);
    if (fate_ < Fate::late_from_the_start) return is<Cancelled>(error);
    return fate_ != Fate::sound && is<Timeout>(error);
}

SoakRequest::Outcome SoakRequest::judge(const std::exception_ptr& error) const {
    const auto fail = [&](const std::string& fault) {
        throw std::runtime_error(fmt::format("request {}, of fate {} and {} words, {}", number_,
                                             static_cast<int>(fate_), input_.size(), fault));
    };
    if (!is_expected(error)) fail(error ? "failed: " + text_of(error) : "was served");
    for (std::size_t i = 0; i < reply_.size(); ++i) {
        const Word right = !error && i < input_[0] ? reply_to(input_[i]) : untouched;
        if (reply_[i] != right) fail(fmt::format("has {:#x} for {:#x} in word {}", reply_[i], right, i));
    }
    return error ? static_cast<Outcome>(1 + static_cast<int>(fate_) / 3) : Outcome::served;
}

} // namespace ceria::test

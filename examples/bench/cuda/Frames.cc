// Frames in the program's own device memory, which pass from its stream through a task and back.

#include "Workloads.h"
#include "common/CardArray.h"
#include "cuda/Card.h"
#include "peers/CeriaOnDevice.h"

#include <ceria/cuda.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace bench {
namespace {

/// Each step applies the kernel `advance` to the whole frame.
class Frame final : public Problem {
public:
    Frame(const Card& card, std::size_t words, std::uint32_t steps) : card_(card), array_(words), host_(words) {
        for (std::uint32_t step = 0; step < steps; ++step) expected_ = expected_ * 1664525U + step;
    }

    [[nodiscard]] std::uint32_t* data() const { return array_.data(); }

    void reset() override {
        ceria::check_cuda(cudaMemsetAsync(data(), 0, host_.size() * sizeof expected_, card_.stream()),
                          "cudaMemsetAsync");
        card_.wait();
    }
    [[nodiscard]] bool solved() const override {
        card_.download(std::span(host_), data());
        card_.wait();
        return std::ranges::count(host_, expected_) == std::ssize(host_);
    }

private:
    const Card& card_;
    example::CardArray<std::uint32_t> array_;
    mutable std::vector<std::uint32_t> host_;
    std::uint32_t expected_ = 0;
};

} // namespace

extern "C" void cuda_frames(const Settings& settings, Rows& rows) {
    const auto steps = static_cast<std::uint32_t>(settings.size(500, 8));
    CeriaOnDevice ceria("Ceria", {}, Api::cuda);
    ceria::TaskManager& manager = ceria.manager();
    const Card card(manager);
    CUfunction kernel = card.kernel("advance");

    for (const std::size_t mebibytes : {settings.size(256, 1), settings.size(64, 1), settings.size(8, 1)}) {
        const std::size_t words = (mebibytes << 20U) / sizeof(std::uint32_t);
        Frame frame(card, words, steps);
        const auto in_steps = [&](const char* name, const std::function<void(std::uint32_t)>& take_step) {
            return Contender{name, &frame, static_cast<double>(steps), [&, take_step] {
                                 for (std::uint32_t step = 0; step < steps; ++step) take_step(step);
                                 card.wait();
                             }};
        };
        const auto adopt = [&] { return ceria::adopt(manager, frame.data(), words, card.stream()); };
        const auto spawn = [&](const ceria::Buffer<std::uint32_t>& buffer, std::uint32_t step) {
            manager.create_task(Kernel::advance, inout(buffer), step).NDrange({words}, {local_items}).spawn();
        };

        ceria::Buffer<std::uint32_t> kept;
        Contender lent = in_steps("Ceria", [&](std::uint32_t step) {
            spawn(kept, step);
            static_cast<void>(write_on(kept, card.stream()));
        });
        Contender shared = in_steps("Ceria and the stream in turn", [&](std::uint32_t step) {
            if (step % 2 == 0) return spawn(kept, step);
            card.launch(kernel, words, write_on(kept, card.stream()).data(), step);
        });
        lent.before = shared.before = [&] { kept = adopt(); };
        lent.after = shared.after = [&] { kept = {}; };
        const Contender given = in_steps("Ceria, adopting each", [&](std::uint32_t step) {
            ceria::Buffer<std::uint32_t> buffer = adopt();
            spawn(buffer, step);
            give_back(std::move(buffer), card.stream());
        });
        const Contender raw =
            in_steps("raw stream", [&](std::uint32_t step) { card.launch(kernel, words, frame.data(), step); });

        Row& row = rows.emplace_back(
            Row{fmt::format("a frame of {} MiB, from a stream through a task and back", mebibytes), ceria.device().name,
                "us a frame", race({lent, given, shared, raw}, settings.repeats, microseconds)});
        row.want_at_most(lent.name, 1.1, raw.name);
        row.want_at_most(given.name, 1.1, raw.name);
        // Only half of its steps are Ceria's, so it has half the margin.
        row.want_at_most(shared.name, 1.05, raw.name);
    }
}

} // namespace bench

// Chains of tasks of one work-group, which some devices run in one launch.

#include "Catch.h"
#include "Workshop.h"

namespace strand_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t side = 8;
constexpr std::size_t size = side * side;
constexpr std::uint32_t links = 200;

// Each work item reads what another wrote in the link before, and some leave early.
constexpr const char* source = R"(
    uint place(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }
    kernel void stir(uint step, global const uint* restrict from, char sign, global uint* restrict to) {
        const uint i = place();
        if ((from[i] + step) % 5 == 0) return;
        uint near[2] = {from[(i + 1) % 64], from[63 - i]};
        to[i] = near[from[i] & 1] * 3 + sign * step + get_work_dim();
    })";

Words run_chain(const Config& config, const Extent& range, bool replays, std::uint64_t& launches) {
    TaskManager manager(config);
    manager.gpu_register_source(0, source, "stir");
    const Buffer<Word> both = manager.adopt(counting(2 * size));
    const auto chain = [&] {
        for (std::uint32_t step = 0; step < links; ++step) {
            manager
                .create_task(0, step, in(both.slice(step % 2 * size, size)), step % 3 == 0 ? -1 : 1,
                             inout(both.slice((1 - step % 2) * size, size)))
                .NDrange(range)
                .spawn();
        }
    };
    replays ? static_cast<void>(manager.record(chain).spawn()) : chain();
    manager.wait_all();
    launches = manager.stats().launches;
    return contents(both);
}

} // namespace

TEST_CASE("a chain of tasks of one work-group gives the bytes of separate launches, in few launches on PoCL",
          "[device]") {
    Config config;
    config.zero_copy = GENERATE(false, true);
    const Extent range = GENERATE(Extent{size}, Extent{side, side});
    const bool replays = GENERATE(false, true);
    std::uint64_t launches = 0;
    config.fuse = false;
    const Words expected = run_chain(config, range, replays, launches);
    CHECK(launches == links);
    config.fuse = true;
    CHECK(run_chain(config, range, replays, launches) == expected);
    if (replays && TaskManager().devices().front().platform == "Portable Computing Language") CHECK(launches == 1);
}

} // namespace strand_test

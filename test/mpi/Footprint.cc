// How much memory a rank takes.

#include "Cases.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace test {
namespace {

using namespace ceria;

std::size_t resident_bytes() {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize();
}

std::size_t mib_grown_since(std::size_t before) {
    return (std::max(before, resident_bytes()) - before) / MiB;
}

void a_rank_takes_memory_only_for_its_blocks_and_copies(Cluster& cluster) {
    const std::size_t before = resident_bytes();
    const auto grown = [&] { return mib_grown_since(before); };
    const auto vast = cluster.allocate<std::uint8_t>(MiB * MiB);
    const auto data = cluster.allocate<std::uint8_t>(cluster.size() * 48 * MiB, mpi::cyclic(MiB / 2));
    for (std::size_t i = 0; i < data.blocks(); ++i) cluster.create_task(fill_bytes, overwrite(data.block(i))).spawn();
    cluster.wait_all();
    check(grown() >= 40 && grown() < 64, std::to_string(grown()));

    cluster.create_task(look, in(data)).set_rank(1).spawn();
    cluster.wait_all();
    if (cluster.rank() == 1) check(grown() >= 88, std::to_string(grown()));
    cluster.drop_copies(data);
    cluster.wait_all();
    if (cluster.rank() == 1) check(grown() < 64, std::to_string(grown()));
}

void reductions_that_wait_for_their_input_take_little_memory(Cluster& cluster) {
    constexpr int rounds = 100;
    const auto total = cluster.allocate<std::uint8_t>(4 * MiB, mpi::on_rank(0));
    const auto input = cluster.allocate<int>(1, mpi::on_rank(1));
    const auto first = [](std::uint8_t old, std::uint8_t /*next*/) { return old; };
    const std::size_t before = resident_bytes();
    cluster.create_task([](int&) { await_signal(); }, inout(input)).set_cpu(IO_ANY).spawn();
    for (int i = 0; i < rounds; ++i)
        cluster.create_task([](const int&, Bytes) {}, in(input), reduce(total, first, 1)).NDrange({0}).spawn();
    if (cluster.rank() == 1) {
        cluster.manager().create_task([] {}).set_priority(-1).spawn().wait();
        const std::size_t grown = mib_grown_since(before);
        check(grown < 200, std::to_string(grown));
        signal(1);
    }
    cluster.wait_all();
}

} // namespace

std::vector<Case> footprint_cases() {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    constexpr bool has_shadow_memory = true; // It would be counted too.
#else
    constexpr bool has_shadow_memory = false;
#endif
    if (has_shadow_memory) return {};
    return {
        CASE(a_rank_takes_memory_only_for_its_blocks_and_copies, 2),
        CASE(reductions_that_wait_for_their_input_take_little_memory, 2),
    };
}

} // namespace test

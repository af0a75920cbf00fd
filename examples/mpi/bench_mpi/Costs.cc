#include "Costs.h"

#include <fmt/core.h>

#include <chrono>
#include <span>
#include <stdexcept>
#include <thread>

namespace bench {

void measure_tasks(Team& team, std::uint64_t rounds, std::size_t tasks) {
    constexpr std::size_t slices = 16384;
    constexpr int command = 0;
    Cluster& cluster = team.cluster;
    team.manager.register_task(command, [](const unsigned& a, const unsigned& b, unsigned& sum) { sum += a + b; });
    const auto data = cluster.allocate<unsigned>(slices, ceria::mpi::on_rank(0));
    const auto at = [&](std::size_t index) { return data.slice(index % slices, 1); };
    const double seconds = median_of(rounds, [&] {
        const example::Stopwatch stopwatch;
        for (std::size_t i = 0; i < tasks; ++i)
            cluster.create_task(command, ceria::in(at(i + 1)), ceria::in(at(i + 128)), ceria::inout(at(i))).spawn();
        const double spawning = stopwatch.seconds();
        cluster.wait_all();
        return cluster.rank() == 0 ? stopwatch.seconds() : spawning;
    });
    const auto on = [&](int rank) {
        return team.combined(cluster.rank() == rank ? seconds : 0, MPI_SUM) / static_cast<double>(tasks) * 1e6;
    };
    const double own = on(0);
    team.print(fmt::format("a task of three ranges: {:.3f} us on its own rank, {:.3f} us on another", own, on(1)));
}

void measure_transfers(Team& team, std::uint64_t rounds, std::size_t bytes, std::size_t round_trips) {
    Cluster& cluster = team.cluster;
    const std::size_t hops = 2 * round_trips;
    const auto data = cluster.allocate<std::uint8_t>(2 * bytes);
    // Bytes that were never written would not be sent.
    cluster.create_task([](std::span<std::uint8_t> first) { first[0] = 1; }, ceria::inout(data.block(0))).spawn();
    const auto pass = [](std::span<const std::uint8_t> from, std::span<std::uint8_t> to) { to[0] = from[0] + 1; };
    const auto chain = [&] {
        for (std::size_t i = 0; i < hops; ++i)
            cluster.create_task(pass, ceria::in(data.block(i % 2)), ceria::inout(data.block(1 - i % 2))).spawn();
        cluster.wait_all();
    };
    const std::uint64_t before = cluster.traffic().bytes_sent;
    const double hop = median_of(rounds, [&] { return team.time(chain); }) / static_cast<double>(hops);
    if (cluster.traffic().bytes_sent - before != rounds * round_trips * bytes)
        throw std::runtime_error("wrong: some hops sent nothing");
    team.print(fmt::format("a task that waits for {} bytes from another rank: {:.1f} us, {:.3g} GB/s", bytes, hop * 1e6,
                           static_cast<double>(bytes) / hop * 1e-9));
}

void measure_small_blocks(Team& team, std::uint64_t rounds, std::size_t blocks) {
    constexpr std::size_t block = 64;
    Cluster& cluster = team.cluster;
    const auto data = cluster.allocate<std::uint8_t>(blocks * block, ceria::mpi::cyclic(block));
    const std::vector<std::uint8_t> values(data.size(), 1);
    cluster.scatter(values, data);
    const std::uint64_t before = cluster.traffic().messages_received;
    std::vector<std::uint8_t> gathered;
    const double seconds = median_of(rounds, [&] { return team.time([&] { gathered = cluster.gather(data); }); });
    if (cluster.rank() == 0 && gathered != values) throw std::runtime_error("wrong: other bytes were gathered");
    team.print(fmt::format("a gather of {} blocks of {} bytes: {:.2f} us a block, in {} messages", blocks, block,
                           seconds / static_cast<double>(blocks) * 1e6,
                           (cluster.traffic().messages_received - before) / rounds));
}

void measure_late_message(Team& team, std::uint64_t rounds) {
    constexpr std::size_t others = 100;
    constexpr std::chrono::milliseconds delay(20);
    Cluster& cluster = team.cluster;
    const auto source = cluster.allocate<int>(1 + others, ceria::mpi::on_rank(0));
    const auto target = cluster.allocate<int>(1 + others, ceria::mpi::on_rank(1));
    const double seconds = median_of(rounds, [&] {
        double until_others = 0;
        MPI_Barrier(team.comm);
        const example::Stopwatch stopwatch;
        const auto dawdle = [delay](int& /*value*/) { std::this_thread::sleep_for(delay); };
        const auto copy = [](const int& from, int& to) { to = from; };
        cluster.create_task(dawdle, ceria::inout(source.slice(0, 1))).set_cpu(ceria::IO_ANY).spawn();
        for (std::size_t i = 0; i <= others; ++i) {
            cluster.create_task([](int& value) { ++value; }, ceria::inout(source.slice(i, 1))).spawn();
            cluster.create_task(copy, ceria::in(source.slice(i, 1)), ceria::overwrite(target.slice(i, 1))).spawn();
        }
        const auto stop = [&](std::span<const int> /*others*/) { until_others = stopwatch.seconds(); };
        cluster.create_task(stop, ceria::in(target.slice(1, others))).spawn();
        cluster.wait_all();
        return team.combined(until_others, MPI_MAX);
    });
    team.print(fmt::format("the {} messages after one that is {} ms late: all used in {:.2f} ms", others, delay.count(),
                           seconds * 1e3));
}

void measure_many_readers(Team& team, std::uint64_t rounds) {
    constexpr std::size_t bytes = std::size_t{4} << 20;
    Cluster& cluster = team.cluster;
    const auto data = cluster.allocate<std::uint8_t>(bytes, ceria::mpi::on_rank(0));
    const auto spread = [&] {
        cluster.create_task([](std::span<std::uint8_t> all) { ++all[0]; }, ceria::inout(data)).spawn();
        for (int rank = 1; rank < cluster.size(); ++rank)
            cluster.create_task([](std::span<const std::uint8_t> /*all*/) {}, ceria::in(data)).set_rank(rank).spawn();
        cluster.wait_all();
    };
    const std::uint64_t before = cluster.traffic().bytes_sent;
    const double seconds = median_of(rounds, [&] { return team.time(spread); });
    const std::uint64_t sends = (cluster.traffic().bytes_sent - before) / rounds / bytes;
    team.print(fmt::format("a range of {} bytes to {} readers: {:.2f} ms, and no rank sends it over {:.0f} times",
                           bytes, cluster.size() - 1, seconds * 1e3,
                           team.combined(static_cast<double>(sends), MPI_MAX)));
}

} // namespace bench

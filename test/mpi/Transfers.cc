// The order, pace and size of messages.

#include "Cases.h"
#include "mpi/Pacing.h"

#include <chrono>
#include <numeric>
#include <thread>
#include <vector>

namespace test {
namespace {

using namespace ceria;
using namespace std::chrono_literals;

/// The first task ends only after the last, which needs the one worker of the rank that is waiting for the first.
void a_late_transfer_holds_up_neither_workers_nor_the_next(Cluster& cluster) {
    const auto source = cluster.allocate<int>(2, mpi::on_rank(0));
    const auto target = cluster.allocate<int>(2, mpi::on_rank(1));
    const auto set_late = [](int& value) {
        await_signal();
        value = 7;
    };
    cluster.create_task(set_late, overwrite(source.slice(0, 1))).spawn();
    cluster.create_task(add_up, in(source.slice(0, 1)), inout(target.slice(0, 1))).spawn();
    cluster.create_task(set, 8, overwrite(source.slice(1, 1))).set_cpu(IO_ANY).spawn();
    cluster.create_task(add_up, in(source.slice(1, 1)), inout(target.slice(1, 1))).spawn();
    cluster.create_task([](const int&) { signal(0); }, in(target.slice(1, 1))).spawn();
    check(cluster.all_gather(target) == std::vector{7, 8});
}

/// Far more messages than there are I/O threads or tags, of which the first is ready last.
void thousands_of_transfers_find_their_places(Cluster& cluster) {
    constexpr int count = 5000;
    const auto source = cluster.allocate<int>(count, mpi::on_rank(0));
    const auto target = cluster.allocate<int>(count, mpi::cyclic(1));
    cluster.create_task([](int&) { std::this_thread::sleep_for(100ms); }, inout(source.slice(1, 1)))
        .set_cpu(IO_ANY)
        .spawn();
    for (int i = 0; i < count; ++i) cluster.create_task(set, i, overwrite(source.slice(i, 1))).spawn();
    for (int i = 0; i < count; ++i)
        cluster.create_task(add_up, in(source.slice(i, 1)), inout(target.slice(i, 1))).spawn();
    std::vector<int> expected(count);
    std::iota(expected.begin(), expected.end(), 0);
    check(cluster.all_gather(target) == expected);

    // After a wait, what many tasks wrote goes as one message, and a column as one more.
    const std::uint64_t before = cluster.traffic().messages_received;
    const auto sum = cluster.allocate<int>(1, mpi::on_rank(1));
    cluster.drop_copies(source);
    cluster.create_task([](Tile<const int>) {}, in(tile(source, 50, 0, 3, 50, 2))).set_rank(1).spawn();
    cluster.create_task(add_up, in(source.slice(2500, 2500)), inout(sum)).spawn();
    cluster.wait_all();
    check(cluster.traffic().messages_received - before == (cluster.rank() == 1 ? 2 : 0));
}

void a_sender_stays_near_a_slow_receiver(Cluster& cluster) {
    constexpr std::size_t rounds = 60;
    const auto data = cluster.allocate<std::uint8_t>(4 * MiB, mpi::on_rank(0));
    const auto touch = [](Bytes bytes) { ++bytes[0]; };
    const auto hold = [](std::span<const std::uint8_t>) { await_signal(); };
    for (std::size_t i = 0; i < rounds; ++i) {
        cluster.create_task(touch, inout(data)).spawn();
        if (i == 0) cluster.create_task(hold, in(data)).set_rank(1).spawn();
        cluster.create_task(look, in(data)).set_rank(1).spawn();
    }
    if (cluster.rank() == 0) {
        while (cluster.traffic().bytes_sent < 128 * MiB) std::this_thread::sleep_for(1ms);
        std::this_thread::sleep_for(100ms);
        check(cluster.traffic().bytes_sent == 128 * MiB);
        signal(1);
    }
    cluster.wait_all();
    check(cluster.traffic().bytes_sent == (cluster.rank() == 0 ? rounds * data.size() : 0));
}

void polling_slows_down_while_idle_and_beside_a_worker(Cluster& /*cluster*/) {
    mpi::detail::Pacing pacing;
    auto now = std::chrono::steady_clock::time_point(1h);
    check(pacing.nap_after(true, now) == 0us && pacing.nap_after(false, now + 100us) == 0us);
    check(pacing.nap_after(false, now + 4ms) == 500us && pacing.nap_after(false, now + 1s) == 1ms);

    const auto naps_after_yield = [&](std::chrono::microseconds lost) {
        pacing.note_yield(now, now + lost);
        now += lost;
        int naps = 0;
        for (; pacing.nap_after(true, now) != 0us; now += 1ms) ++naps;
        return naps;
    };
    now += 1s;
    check(naps_after_yield(20us) == 0);
    for (const int expected : {1, 2, 4, 8, 16, 32, 64, 128, 256, 256}) check(naps_after_yield(3ms) == expected);
    now += 1s;
    check(naps_after_yield(3ms) == 1);
}

} // namespace

std::vector<Case> transfer_cases() {
    return {
        CASE(a_late_transfer_holds_up_neither_workers_nor_the_next, 2),
        CASE(thousands_of_transfers_find_their_places, 2),
        CASE(a_sender_stays_near_a_slow_receiver, 2),
        CASE(polling_slows_down_while_idle_and_beside_a_worker, 1),
    };
}

void move_over_2_gib() {
    constexpr std::size_t stride = 1'000'003;
    Cluster cluster;
    const auto data = cluster.allocate<std::uint8_t>(2049 * MiB + 5, mpi::on_rank(0));
    const auto wrong = cluster.allocate<int>(1, mpi::on_rank(1));
    // Counted from the end, so that the last byte is among them.
    const auto sow = [](Bytes bytes) {
        for (std::size_t i = 0; i * stride < bytes.size(); ++i)
            bytes.rbegin()[i * stride] = static_cast<std::uint8_t>(i % 251 + 1);
    };
    const auto reap = [](std::span<const std::uint8_t> bytes, int& count) {
        for (std::size_t i = 0; i * stride < bytes.size(); ++i)
            count += bytes.rbegin()[i * stride] == i % 251 + 1 ? 0 : 1;
    };
    cluster.create_task(sow, inout(data)).spawn();
    cluster.create_task(reap, in(data), inout(wrong)).spawn();
    cluster.wait_all();
    check(cluster.traffic().bytes_received == (cluster.rank() == 1 ? data.size() : 0));
    check(cluster.all_gather(wrong)[0] == 0);
}

} // namespace test

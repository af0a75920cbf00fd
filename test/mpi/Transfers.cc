// The order, pace and size of messages.

#include "Cases.h"
#include "mpi/Pacing.h"
#include "mpi/Watch.h"

#include <chrono>
#include <filesystem>
#include <iterator>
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

/// Far more messages are late than there are I/O threads. They are sent only once all the later ones have been used.
void late_messages_delay_no_others(Cluster& cluster) {
    constexpr int late = 100;
    // One size for the workers to move, and one for the Cluster's thread.
    for (const int size : {1, 20'000}) {
        const auto gate = cluster.allocate<int>(1, mpi::on_rank(0));
        const auto source = cluster.allocate<int>(2 * late * size, mpi::on_rank(0));
        const auto sums = cluster.allocate<int>(2 * late, mpi::on_rank(1));
        const auto set_behind = [](const int& /*gate*/, std::span<int> elements) { set(1, elements); };
        cluster.create_task([](int&) { await_signal(); }, inout(gate)).set_cpu(IO_ANY).spawn();
        for (int i = 0; i < 2 * late; ++i) {
            const auto part = source.slice(i * size, size);
            if (i < late) cluster.create_task(set_behind, in(gate), overwrite(part)).spawn();
            if (i >= late) cluster.create_task(set, 1, overwrite(part)).spawn();
            cluster.create_task(add_up, in(part), inout(sums.slice(i, 1))).spawn();
        }
        cluster.create_task([](std::span<const int>) { signal(0); }, in(sums.slice(late, late))).spawn();
        check(cluster.all_gather(sums) == std::vector(2 * late, size));
    }
}

/// A halo exchange is as quick as one by hand only if no thread has to wake for it. I/O threads start when first
/// needed.
void small_transfers_need_no_io_thread(Cluster& cluster) {
    const auto threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
    const auto pass = [&](std::size_t bytes) {
        const auto data = cluster.allocate<std::uint8_t>(bytes, mpi::on_rank(0));
        for (int i = 0; i < 20; ++i) {
            cluster.create_task(fill_bytes, overwrite(data)).spawn();
            cluster.create_task(look, in(data)).set_rank(1).spawn();
        }
        cluster.wait_all();
        return data;
    };
    const auto before = threads();
    const auto small = pass(65536);
    check(threads() <= before);
    const auto large = pass(65537);
    check(cluster.rank() > 1 || threads() > before);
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

void a_worker_spends_little_time_on_polls_in_vain(Cluster& /*cluster*/) {
    using mpi::detail::Pacing;
    const auto now = std::chrono::steady_clock::time_point(1h);
    check(Pacing::next_poll_of_worker(now, now + 2us) == now + 10us);
    check(Pacing::next_poll_of_worker(now, now + 5ms) == now + 5ms + 150us);
    check(Pacing().nap_after(true, now, Pacing::Role::beside_workers) == 150us);
    check(Pacing().nap_after(true, now, Pacing::Role::behind_workers) == 1ms);
}

void the_watch_loses_only_a_rank_that_stays_silent(Cluster& /*cluster*/) {
    mpi::detail::Watch watch(3, 4, 2s);
    const auto pings_in = [&](std::chrono::milliseconds time, const std::vector<int>& peers) {
        std::vector<int> pings;
        for (; time > 0ms; time -= mpi::detail::Watch::tick_interval)
            std::ranges::copy(watch.tick(peers), std::back_inserter(pings));
        return pings;
    };
    check(pings_in(1s, {0, 2}) == std::vector{0, 2});
    watch.note_answer(0);
    check(pings_in(1900ms, {2}) == std::vector{0} && !watch.lost());
    watch.note_answer(0);
    watch.note_life(2);
    watch.stop_pinging();
    check(pings_in(1900ms, {1}).empty() && !watch.lost());
    check(pings_in(100ms, {}).empty() && watch.lost() == 2);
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
        CASE(late_messages_delay_no_others, 2),
        CASE(small_transfers_need_no_io_thread, 2),
        CASE(thousands_of_transfers_find_their_places, 2),
        CASE(a_sender_stays_near_a_slow_receiver, 2),
        CASE(a_worker_spends_little_time_on_polls_in_vain, 1),
        CASE(the_watch_loses_only_a_rank_that_stays_silent, 1),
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

// Ranks that make different calls.

#include "Cases.h"

#include <functional>
#include <thread>
#include <vector>

namespace test {
namespace {

using namespace ceria;
using namespace std::chrono_literals;

void ranks_that_differ_get_an_error(Cluster& world) {
    using Program = std::function<void(Cluster&, const mpi::Buffer<int>&, bool)>;
    const auto never = [](std::span<const int>) { check(false, "a task ran on bytes that were meant for another"); };
    const std::vector<std::pair<const char*, Program>> programs{
        {"call 4 since they last waited is wait_all (Mismatches.cc:",
         [&](Cluster& cluster, const auto& data, bool is_odd) {
             if (is_odd) cluster.create_task(never, in(data.block(0))).set_rank(1).spawn();
         }},
        {"on rank 0, but wait_all (Mismatches.cc:",
         [&](Cluster& cluster, const auto& data, bool is_odd) {
             if (!is_odd) cluster.create_task(never, in(data.block(0))).set_rank(1).spawn();
         }},
        {"with other arguments on rank 1 than on rank 0",
         [&](Cluster& cluster, const auto& data, bool is_odd) {
             cluster.create_task(never, in(data.slice(is_odd ? 1 : 0, 2))).set_rank(1).spawn();
         }},
        {"is a task (Mismatches.cc:",
         [&](Cluster& cluster, const auto& data, bool is_odd) {
             cluster.create_task(set, is_odd ? 1 : 2, overwrite(data.block(0))).spawn();
         }},
        {"is allocate (Mismatches.cc:",
         [&](Cluster& cluster, const auto&, bool is_odd) { std::ignore = cluster.allocate<int>(is_odd ? 1 : 2); }},
        {"with other arguments on rank 1",
         [&](Cluster& cluster, const auto&, bool is_odd) {
             const auto fetch = [&](auto zero) { std::ignore = cluster.gather(cluster.allocate<decltype(zero)>(1)); };
             is_odd ? fetch(0) : fetch(0.0F);
         }},
        {"is gather (Mismatches.cc:",
         [&](Cluster& cluster, const auto& data, bool is_odd) { std::ignore = cluster.gather(data, is_odd ? 1 : 0); }},
    };
    for (const auto& program : programs) {
        Cluster cluster;
        const auto data = cluster.allocate<int>(cluster.size() * 100'000);
        for (const int rank : {0, 1}) cluster.create_task(set, 1, overwrite(data.block(rank))).spawn();
        check_throws<mpi::Mismatch>(program.first, [&] {
            program.second(cluster, data, cluster.rank() == 1);
            cluster.wait_all();
        });
        check_throws<mpi::Mismatch>(program.first, [&] { cluster.create_task([] {}).spawn(); });
    }
    check_throws<mpi::Mismatch>("the end of its Cluster on rank 1", [&] {
        Cluster cluster;
        if (world.rank() != 1) cluster.wait_all();
    });
    check_throws<mpi::Mismatch>("after the first 65536", [&] {
        Cluster cluster;
        for (int i = 0; i < 65536 + world.rank(); ++i) cluster.drop_copies(mpi::Buffer<int>());
    });
}

/// Each program leaves rank 1 in its manager's own wait, with a transfer whose other half is never spawned.
void ranks_that_differ_are_let_out_of_their_own_waits(Cluster& world) {
    const auto wait_alone = [](Cluster& cluster) { check_throws<Error>("", [&] { cluster.manager().wait_all(); }); };
    Cluster receiving;
    Cluster sending;
    const auto wanted = receiving.allocate<std::uint8_t>(1, mpi::on_rank(0));
    const auto unwanted = sending.allocate<std::uint8_t>(1, mpi::on_rank(1));
    receiving.create_task(fill_bytes, overwrite(wanted)).spawn();
    if (world.rank() == 1) {
        receiving.create_task(look, in(wanted)).set_rank(1).spawn();
        for (int i = 0; i < 1100; ++i) {
            sending.create_task(fill_bytes, overwrite(unwanted)).spawn();
            sending.create_task(look, in(unwanted)).set_rank(0).spawn();
        }
        wait_alone(receiving);
    }
    check_throws<mpi::Mismatch>("a task (Mismatches.cc:", [&] { receiving.wait_all(); });
    sending.manager().wait_all();
    check_throws<mpi::Mismatch>("a task (Mismatches.cc:", [&] { sending.wait_all(); });

    // Here all of them wait alone, each for the next.
    Cluster ring;
    const auto data = ring.allocate<int>(ring.size());
    for (int rank = 0; rank < ring.size(); ++rank)
        ring.create_task(set, ring.rank() == 1 ? 1 : 2, overwrite(data.block(rank))).spawn();
    for (int rank = 0; rank < ring.size(); ++rank)
        ring.create_task([](std::span<const int>) {}, in(data)).set_rank(rank).spawn();
    wait_alone(ring);
    check_throws<mpi::Mismatch>("with other arguments on rank 1", [&] { ring.wait_all(); });
}

/// The ranks tell each other how far they are while a message is late, here at every distance from a wait.
void a_slow_rank_is_not_taken_for_one_that_differs(Cluster& cluster) {
    const auto data = cluster.allocate<int>(cluster.size());
    const auto sum = cluster.allocate<int>(1, mpi::on_rank(1));
    cluster.create_task([](int&) { std::this_thread::sleep_for(300ms); }, inout(data.block(0))).spawn();
    cluster.create_task(set, 3, overwrite(data.block(0))).spawn();
    cluster.create_task(add_up, in(data), inout(sum)).spawn();
    if (cluster.rank() == 1) cluster.manager().wait_all();
    cluster.create_task(set, 4, overwrite(data.block(0))).spawn();
    if (cluster.rank() == 1) std::this_thread::sleep_for(300ms);
    cluster.create_task(add_up, in(data), inout(sum)).spawn();
    check(cluster.all_gather(sum)[0] == 7);
}

} // namespace

std::vector<Case> mismatch_cases() {
    return {
        CASE(ranks_that_differ_get_an_error, 2),
        CASE(ranks_that_differ_are_let_out_of_their_own_waits, 2),
        CASE(a_slow_rank_is_not_taken_for_one_that_differs, 2),
    };
}

} // namespace test

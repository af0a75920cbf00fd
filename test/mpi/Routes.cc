// Which ranks send which messages.

#include "Cases.h"
#include "mpi/Address.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace test {
namespace {

using namespace ceria;

/// The messages that this rank receives for `calls`, which end with a wait.
template <class Calls>
std::uint64_t messages_received_in(Cluster& cluster, Calls calls) {
    const std::uint64_t before = cluster.traffic().messages_received;
    calls();
    return cluster.traffic().messages_received - before;
}

void a_range_with_many_readers_goes_along_a_tree(Cluster& cluster) {
    const int ranks = cluster.size();
    const int owner = ranks - 1;
    // One size for the workers to move, and one for the Cluster's thread.
    for (const int count : {10, 100'000}) {
        const mpi::Traffic before = cluster.traffic();
        const auto data = cluster.allocate<int>(count, mpi::on_rank(owner));
        const auto sums = cluster.allocate<int>(ranks);
        cluster.create_task(set, 3, overwrite(data)).spawn();
        for (int rank = owner; rank >= 0; --rank)
            cluster.create_task(add_up, in(data), inout(sums.block(rank))).spawn();
        cluster.wait_all();

        // The k-th to have it sends it to those in the places 2k + 1 and 2k + 2.
        const int place = owner - cluster.rank();
        const std::uint64_t children = std::clamp(ranks - (2 * place + 1), 0, 2);
        check(cluster.traffic().messages_sent - before.messages_sent == children);
        check(cluster.traffic().bytes_received - before.bytes_received == (place == 0 ? 0 : count * sizeof(int)));
        check(cluster.all_gather(sums) == std::vector(ranks, 3 * count));
    }
}

void a_failure_goes_along_the_tree_too(Cluster& cluster) {
    const auto data = cluster.allocate<int>(2, mpi::on_rank(0));
    const auto sums = cluster.allocate<int>(cluster.size());
    cluster.create_task([](int&) { throw std::runtime_error("spoilt"); }, inout(data.slice(0, 1))).spawn();
    cluster.create_task(set, 5, overwrite(data.slice(1, 1))).spawn();
    for (int rank = 0; rank < cluster.size(); ++rank) {
        cluster.create_task([](std::span<const int>) { check(false, "it ran"); }, in(data)).set_rank(rank).spawn();
        cluster.create_task(add_up, in(data.slice(1, 1)), inout(sums.block(rank))).spawn();
    }
    check(check_throws<mpi::RankError>("spoilt", [&] { cluster.wait_all(); }).rank() == 0);
    check(cluster.all_gather(sums) == std::vector(cluster.size(), 5));
}

void small_blocks_for_one_rank_share_a_message(Cluster& cluster) {
    const int ranks = cluster.size();
    const std::uint64_t from_each_other = cluster.rank() == 0 ? ranks - 1 : 0;
    const auto data = cluster.allocate<int>(ranks * 300, mpi::cyclic(3));
    std::vector<int> values(data.size());
    std::iota(values.begin(), values.end(), 0);
    check(messages_received_in(cluster, [&] { cluster.scatter(values, data); }) == (cluster.rank() == 0 ? 0 : 1));
    const auto gather = [&] { check(cluster.gather(data) == (cluster.rank() == 0 ? values : std::vector<int>())); };
    check(messages_received_in(cluster, gather) == from_each_other);

    // Each block comes from another task, and no wait lies between.
    const auto write_and_read = [&] {
        for (std::size_t i = 0; i < data.blocks(); ++i) cluster.create_task(set, i, overwrite(data.block(i))).spawn();
        const auto verify = [](std::span<const int> all) {
            for (int i = 0; i < std::ssize(all); ++i) check(all[i] == i / 3);
        };
        cluster.create_task(verify, in(data)).set_rank(0).spawn();
        cluster.wait_all();
    };
    check(messages_received_in(cluster, write_and_read) == from_each_other);

    const auto matrix = cluster.allocate_matrix<int>({6 * values.size() / 300, 50}, {2, 7}, {values.size() / 300, 1});
    check(messages_received_in(cluster, [&] { cluster.scatter(values, matrix); }) == (cluster.rank() == 0 ? 0 : 1));
    check(messages_received_in(cluster, [&] { std::ignore = cluster.gather(matrix); }) == from_each_other);
}

void a_shared_message_is_limited_in_bytes_and_in_blocks(Cluster& cluster) {
    const auto messages_for = [&](std::size_t blocks_a_rank, std::size_t block) {
        const auto data = cluster.allocate<std::uint8_t>(cluster.size() * blocks_a_rank * block, mpi::cyclic(block));
        const std::vector<std::uint8_t> values(data.size(), 9);
        const std::uint64_t messages = messages_received_in(cluster, [&] { cluster.scatter(values, data); });
        check(cluster.all_gather(data) == values);
        return messages;
    };
    const std::vector messages{messages_for(9, 16384), messages_for(2049, 1), messages_for(3, 65537)};
    for (const std::uint64_t count : messages) check(count == (cluster.rank() == 0 ? 0 : 3));
}

void a_failure_in_a_shared_message_marks_only_its_own_block(Cluster& cluster) {
    const auto data = cluster.allocate<int>(3, mpi::on_rank(0));
    const auto sum = cluster.allocate<int>(1, mpi::on_rank(1));
    cluster.create_task(set, 1, overwrite(data.slice(0, 1))).spawn();
    cluster.create_task([](int&) { throw std::runtime_error("spoilt"); }, inout(data.slice(1, 1))).spawn();
    cluster.create_task(set, 20, overwrite(data.slice(2, 1))).spawn();
    const auto never = [](std::span<const int>) { check(false, "it ran"); };
    for (const auto& range : {data, data.slice(1, 1)}) cluster.create_task(never, in(range)).set_rank(1).spawn();
    for (const int index : {0, 2}) cluster.create_task(add_up, in(data.slice(index, 1)), inout(sum)).spawn();
    check_throws<mpi::RankError>("spoilt", [&] { cluster.wait_all(); });
    check(cluster.all_gather(sum)[0] == 21);
}

void a_rank_spawns_and_sends_nothing_for_the_tasks_of_others(Cluster& cluster) {
    const auto left = cluster.allocate<int>(1, mpi::on_rank(0));
    const auto right = cluster.allocate<int>(1, mpi::on_rank(1));
    cluster.create_task(set, 1, overwrite(left)).spawn();
    for (int i = 0; i < 10; ++i) {
        cluster.create_task(add_up, in(left), inout(right)).spawn();
        cluster.create_task(add_up, in(right), inout(left)).spawn();
    }
    cluster.wait_all();
    const mpi::Traffic traffic = cluster.traffic();
    const bool takes_part = cluster.rank() < 2;
    check(traffic.messages_sent == (takes_part ? 10 : 0) && traffic.messages_received == traffic.messages_sent);
    check((cluster.manager().stats().tasks != 0) == takes_part);
    check(cluster.all_gather(left)[0] == 10946);
}

void a_tag_gives_a_messages_number_in_any_order_of_arrival(Cluster& /*cluster*/) {
    const mpi::detail::Tags tags(32767);
    constexpr std::uint64_t farthest = 2 * mpi::detail::batch_messages - 1;
    for (const std::uint64_t number : {0, 1, 1023, 2047, 2048, 1'000'000}) {
        const int tag = tags.address(0, number, UINT64_MAX - number).tag;
        check(tag >= 0 && tag != tags.note() && tag != tags.ping());
        for (const std::uint64_t earlier : {number - std::min(number, farthest), number, number + farthest})
            check(mpi::detail::Tags::number_of(tag, earlier) == number);
    }
}

} // namespace

std::vector<Case> route_cases() {
    return {
        CASE(a_range_with_many_readers_goes_along_a_tree, 2),
        CASE(a_failure_goes_along_the_tree_too, 4),
        CASE(small_blocks_for_one_rank_share_a_message, 2),
        CASE(a_shared_message_is_limited_in_bytes_and_in_blocks, 2),
        CASE(a_failure_in_a_shared_message_marks_only_its_own_block, 2),
        CASE(a_rank_spawns_and_sends_nothing_for_the_tasks_of_others, 3),
        CASE(a_tag_gives_a_messages_number_in_any_order_of_arrival, 1),
    };
}

} // namespace test

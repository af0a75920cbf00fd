// Where data and tasks go, and which calls are refused.

#include "Cases.h"

#include <functional>
#include <numeric>
#include <vector>

namespace test {
namespace {

using namespace ceria;

void blocks_have_their_owners(Cluster& cluster) {
    const std::size_t ranks = cluster.size();
    const auto even = cluster.allocate<int>(10 * ranks + 7, mpi::blocks(5));
    check(even.blocks() == ranks);
    std::size_t next = 0;
    for (std::size_t i = 0; i < ranks; ++i) {
        const mpi::Buffer<int> block = even.block(i);
        check(block.offset() == next && next % 5 == 0 && block.size() >= 7 && block.size() <= 17);
        check(block.owner() == static_cast<int>(i) && block.owner(block.size() - 1) == block.owner());
        next += block.size();
    }
    check(next == even.size());
    check(cluster.allocate<int>(1).block(ranks - 1).size() == (ranks == 1 ? 1 : 0));

    const auto dealt = cluster.allocate<int>(23, mpi::cyclic(4));
    check(dealt.blocks() == 6 && dealt.block(5).size() == 3 && dealt.block(5).offset() == 20);
    for (std::size_t i = 0; i < dealt.size(); ++i) check(dealt.owner(i) == static_cast<int>(i / 4 % ranks));
    check(cluster.allocate<int>(9, mpi::on_rank(cluster.size() - 1)).owner(8) == cluster.size() - 1);
    check(cluster.all_gather(dealt) == std::vector<int>(23) && cluster.all_gather(mpi::Buffer<int>()).empty());
    check(cluster.gather(cluster.allocate<int>(0, mpi::cyclic(3))).empty());
}

void a_matrix_goes_out_and_comes_back_by_rows(Cluster& cluster) {
    const std::size_t ranks = cluster.size();
    for (const mpi::Shape grid : {mpi::Shape{ranks, 1}, mpi::Shape{1, ranks}}) {
        const auto matrix = cluster.allocate_matrix<int>({11, 17}, {4, 5}, grid);
        check(matrix.tiles() == mpi::Shape{3, 4});
        std::vector<int> whole(11 * 17);
        std::iota(whole.begin(), whole.end(), 0);
        cluster.scatter(whole, matrix, cluster.size() - 1);
        const auto add_corner = [](Tile<const int> corner, Tile<int> own) {
            check(corner.rows() == 3 && corner.cols() == 2);
            for (std::size_t row = 0; row < own.rows(); ++row) own(row, 0) += corner(2, 1);
        };
        for (std::size_t row = 0; row < 3; ++row) {
            for (std::size_t col = 0; col < 3; ++col) {
                const int rank =
                    cluster.create_task(add_corner, in(matrix.tile(2, 3)), inout(matrix.tile(row, col))).spawn();
                check(rank == static_cast<int>(row % grid.rows + col % grid.cols) && rank == matrix.owner(row, col));
            }
        }
        for (int& element : whole) element += element % 17 % 5 == 0 && element % 17 < 15 ? whole.back() : 0;
        check(cluster.gather(matrix) == (cluster.rank() == 0 ? whole : std::vector<int>()));
    }
}

void mistakes_are_refused_on_every_rank(Cluster& cluster) {
    const auto refused = [](std::string_view text, const std::function<void()>& call) {
        check_throws<UsageError>(text, call);
    };
    const auto data = cluster.allocate<int>(12);
    refused("at least one element", [&] { std::ignore = cluster.allocate<int>(1, mpi::cyclic(0)); });
    refused("given rank 9", [&] { std::ignore = cluster.allocate<int>(1, mpi::on_rank(9)); });
    refused("a grid of 2 by 5", [&] { std::ignore = cluster.allocate_matrix<int>({1, 1}, {1, 1}, {2, 5}); });
    refused("at least one row", [&] { std::ignore = cluster.allocate_matrix<int>({1, 1}, {0, 1}); });
    refused("no tile (1, 0)", [&] { std::ignore = cluster.allocate_matrix<int>({1, 1}, {1, 1}).tile(1, 0); });
    refused("slice(10, 3)", [&] { std::ignore = data.slice(10, 3); });
    refused("no block 9", [&] { std::ignore = data.block(9); });
    refused("no element 12", [&] { std::ignore = data.owner(12); });
    refused("given rank -1", [&] { std::ignore = cluster.gather(data, -1); });
    refused("given rank 9", [&] { cluster.create_task([] {}).set_rank(9).spawn(); });
    refused("already been spawned", [&] {
        mpi::Task task = cluster.create_task([] {});
        task.spawn();
        task.spawn();
    });
    int own = 0;
    refused("argument 2 writes memory that only one rank has",
            [&] { cluster.create_task(set, 1, inout(own)).spawn(); });
    refused("cannot be recorded",
            [&] { std::ignore = cluster.manager().record([&] { cluster.create_task([] {}).spawn(); }); });
    refused("already serves", [&] { const Cluster second(cluster.manager()); });
    refused("MPI_COMM_NULL", [&] { const Cluster second(MPI_COMM_NULL); });
    refused("another Cluster", [&] { Cluster().create_task(set, 1, inout(data.block(0))).spawn(); });
    check_throws<OutOfMemory>("no room", [&] { return cluster.allocate<int>(SIZE_MAX / 2); });
    if (cluster.size() > 1) {
        refused("writes elements of ranks 0 and 1", [&] { cluster.create_task(set, 1, inout(data)).spawn(); });
        refused("set_rank puts the task on rank 1",
                [&] { cluster.create_task(set, 1, inout(data.block(0))).set_rank(1).spawn(); });
        refused("an earlier one puts",
                [&] { cluster.create_task(set, inout(data.block(0)), inout(data.block(1))).spawn(); });
    }
    check(cluster.all_gather(data) == std::vector<int>(12));

    cluster.create_task([&] { cluster.wait_all(); }).spawn();
    check_throws<mpi::RankError>("not from a task", [&] { cluster.wait_all(); });
    check_throws<mpi::RankError>("given 5 elements for 12", [&] { cluster.scatter(std::vector<int>(5), data); });
    check_throws<mpi::RankError>("given 5 elements for 12", [&] { return cluster.gather(data.slice(11, 1)); });
}

void a_ranks_own_memory_is_used_in_place(Cluster& cluster) {
    const auto data = cluster.allocate<int>(6);
    const std::vector<int> table{cluster.rank() + 1};
    const auto copy = [](std::span<const int> from, std::span<int> to) { set(from[0], to); };
    for (int rank = 0; rank < cluster.size(); ++rank)
        cluster.create_task(copy, in(table), overwrite(data.block(rank))).spawn();
    int sum = 0;
    const ceria::Buffer<int> kept = cluster.manager().allocate<int>(1);
    cluster.create_task(add_up, in(data), inout(sum)).set_rank(cluster.size() - 1).spawn();
    cluster.create_task(add_up, in(data), reduce(kept, std::plus{}, 0)).set_rank(cluster.size() - 1).spawn();
    cluster.wait_all();
    check(sum == (cluster.rank() + 1 == cluster.size() ? 3 * (cluster.size() + 1) : 0) && kept.read()[0] == sum);
}

void a_list_of_arguments_serves_a_clusters_tasks_only(Cluster& cluster) {
    const auto data = cluster.allocate<int>(6);
    const auto sum = cluster.allocate<int>(1);
    for (int rank = 0; rank < cluster.size(); ++rank)
        cluster.create_task(set, Arguments(2).add(overwrite(data.block(rank)))).spawn();
    const Arguments arguments(in(data), reduce(sum, std::plus{}, 0));
    for (int rank = 0; rank < cluster.size(); ++rank) cluster.create_task(add_up, arguments).set_rank(rank).spawn();
    check(cluster.all_gather(sum)[0] == 12 * cluster.size());
    check_throws<UsageError>("only a Cluster's tasks",
                             [&] { cluster.manager().create_task(add_up, arguments).spawn(); });
}

void a_cluster_keeps_to_its_communicator(Cluster& world) {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, -world.rank(), &half);
    int stray = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);
    {
        Cluster cluster(half);
        check(cluster.size() == (world.size() + 1 - world.rank() % 2) / 2);
        const auto sum = cluster.allocate<int>(1);
        for (int rank = 0; rank < cluster.size(); ++rank)
            cluster.create_task(set, world.rank() % 2 + 1, reduce(sum, std::plus{}, 0)).set_rank(rank).spawn();
        check(cluster.all_gather(sum)[0] == cluster.size() * (world.rank() % 2 + 1));
    }
    int has_matched = 0;
    MPI_Test(&request, &has_matched, MPI_STATUS_IGNORE);
    check(has_matched == 0);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&half);
}

} // namespace

std::vector<Case> usage_cases() {
    return {
        CASE(blocks_have_their_owners, 1),
        CASE(a_matrix_goes_out_and_comes_back_by_rows, 1),
        CASE(mistakes_are_refused_on_every_rank, 1),
        CASE(a_ranks_own_memory_is_used_in_place, 1),
        CASE(a_list_of_arguments_serves_a_clusters_tasks_only, 1),
        CASE(a_cluster_keeps_to_its_communicator, 1),
    };
}

} // namespace test

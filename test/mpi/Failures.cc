// How a failure follows the data from rank to rank.

#include "Cases.h"

#include <functional>
#include <stdexcept>
#include <vector>

namespace test {
namespace {

using namespace ceria;

void a_failure_reaches_every_rank_and_an_overwrite_ends_it(Cluster& cluster) {
    const int last = cluster.size() - 1;
    const auto source = cluster.allocate<int>(4, mpi::on_rank(last));
    const auto sums = cluster.allocate<int>(2, mpi::on_rank(0));
    const auto fail = [](std::span<int>) { throw std::domain_error("no such root"); };
    cluster.create_task(set, 5, overwrite(source)).spawn();
    cluster.create_task(fail, inout(source.slice(0, 2))).set_name("solve").spawn();
    cluster.create_task(add_up, in(source), inout(sums.slice(0, 1))).spawn();
    cluster.create_task(add_up, in(source.slice(2, 2)), inout(sums.slice(1, 1))).spawn();

    const auto error = check_throws<mpi::RankError>("no such root", [&] { cluster.wait_all(); });
    check(std::string(error.what()).starts_with("rank " + std::to_string(last) + ": task \"solve\" (Failures.cc:"),
          error.what());
    check(error.rank() == last && (error.cause() != nullptr) == (cluster.rank() == last));
    if (error.cause()) check_throws<std::domain_error>("no such root", [&] { std::rethrow_exception(error.cause()); });
    check(cluster.all_gather(sums.slice(1, 1)) == std::vector{10});
    check_throws<mpi::RankError>("no such root", [&] { return cluster.gather(sums); });

    cluster.create_task(set, 1, overwrite(source.slice(0, 2))).spawn();
    cluster.create_task(set, 0, overwrite(sums)).spawn();
    cluster.create_task(add_up, in(source), inout(sums.slice(0, 1))).spawn();
    check(cluster.all_gather(sums) == std::vector{12, 0});

    cluster.create_task(set, 2.5, overwrite(source)).spawn();
    check_throws<mpi::RankError>("argument 1 is 2.5", [&] { cluster.wait_all(); });
    if (cluster.rank() == last) cluster.manager().create_task([] { throw std::runtime_error("of its own"); }).spawn();
    check_throws<mpi::RankError>("of its own", [&] { cluster.wait_all(); });
    check_throws<mpi::RankError>("unseen",
                                 [] { Cluster().create_task([] { throw std::runtime_error("unseen"); }).spawn(); });
}

void a_refused_task_marks_its_ranks_own_memory(Cluster& cluster) {
    std::vector<int> lent(2);
    std::string text = "no plain bytes";
    const ceria::Buffer<int> kept = cluster.manager().allocate<int>(2);
    const auto never = [](SchedTask&) { check(false, "it ran without its input"); };
    cluster.create_task(set, 2.5, overwrite(lent), inout(&text, 1), reduce(kept, std::plus{}, 0)).set_rank(0).spawn();
    cluster.create_task(never, in(lent)).spawn();
    cluster.create_task(never, in(&text, 1)).spawn();
    cluster.create_task(never, in(kept)).spawn();
    check_throws<mpi::RankError>("rank 0: task", [&] { cluster.wait_all(); });
    check(text == "no plain bytes");

    const auto view = kept.write();
    cluster.create_task(set, 1, overwrite(kept)).set_rank(0).spawn();
    check_throws<mpi::RankError>("live view", [&] { cluster.wait_all(); });
}

void a_source_that_cannot_be_lent_fails_the_scatter(Cluster& cluster) {
    const auto data = cluster.allocate<int>(6);
    const ceria::Buffer<int> kept = cluster.manager().allocate<int>(6);
    const auto view = kept.read();
    check_throws<mpi::RankError>("a Buffer's bytes", [&] { cluster.scatter(view, data); });
    cluster.scatter(std::vector(6, 4), data);
    check(cluster.all_gather(data) == std::vector(6, 4));
}

void a_reduction_neither_lifts_a_mark_nor_spreads_it(Cluster& cluster) {
    const auto data = cluster.allocate<int>(2, mpi::on_rank(0));
    const auto sum = cluster.allocate<int>(1, mpi::on_rank(1));
    cluster.create_task([](int&) { throw std::runtime_error("spoilt"); }, inout(data.slice(0, 1))).spawn();
    cluster.create_task(set, 3, reduce(data, std::plus{}, 0)).set_rank(1).spawn();
    cluster.create_task([](std::span<const int>) { check(false, "it ran"); }, in(data)).set_rank(1).spawn();
    cluster.create_task(add_up, in(data.slice(1, 1)), inout(sum)).spawn();
    check_throws<mpi::RankError>("spoilt", [&] { cluster.wait_all(); });
    check(cluster.all_gather(sum)[0] == 3);
}

void a_reduction_that_overlaps_an_input_is_refused_on_any_rank(Cluster& cluster) {
    for (const int rank : {0, 1}) {
        const auto data = cluster.allocate<int>(4, mpi::on_rank(0));
        const auto never = [](std::span<const int>, std::span<int>) { check(false, "it ran"); };
        cluster.create_task(never, in(data), reduce(data.slice(1, 2), std::plus{}, 0)).set_rank(rank).spawn();
        check_throws<mpi::RankError>("arguments 1 and 2 overlap", [&] { cluster.wait_all(); });
    }
}

void a_failure_as_long_as_the_elements_is_not_taken_for_them(Cluster& cluster) {
    const std::string text = "rank 0: 8 bytes.";
    // The text travels with its length.
    for (std::size_t size = text.size(); size <= text.size() + 8; ++size) {
        const auto data = cluster.allocate<std::uint8_t>(size, mpi::on_rank(0));
        cluster.create_task([](Bytes) { throw std::runtime_error("8 bytes."); }, inout(data)).spawn();
        cluster.create_task([](std::span<const std::uint8_t>) { check(false, "it ran"); }, in(data))
            .set_rank(1)
            .spawn();
        check_throws<mpi::RankError>("8 bytes.", [&] { cluster.wait_all(); });
    }
}

} // namespace

std::vector<Case> failure_cases() {
    return {
        CASE(a_failure_reaches_every_rank_and_an_overwrite_ends_it, 1),
        CASE(a_refused_task_marks_its_ranks_own_memory, 1),
        CASE(a_source_that_cannot_be_lent_fails_the_scatter, 1),
        CASE(a_reduction_neither_lifts_a_mark_nor_spreads_it, 2),
        CASE(a_reduction_that_overlaps_an_input_is_refused_on_any_rank, 2),
        CASE(a_failure_as_long_as_the_elements_is_not_taken_for_them, 2),
    };
}

} // namespace test

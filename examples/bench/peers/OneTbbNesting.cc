// oneTBB on recursions: `parallel_invoke` for two branches, which allocates nothing, and a task_group for more.

#include "peers/Nesting.h"

#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <memory>

namespace bench {
namespace {

struct TbbFork {
    static void both(const auto& first, const auto& second) { oneapi::tbb::parallel_invoke(first, second); }
    static void each(unsigned count, const auto& branch) {
        if (count == 1) return branch(0);
        if (count == 2) return both([&] { branch(0); }, [&] { branch(1); });
        oneapi::tbb::task_group group;
        for (unsigned i = 0; i + 1 < count; ++i) group.run([&branch, i] { branch(i); });
        group.run_and_wait([&] { branch(count - 1); });
    }
};

void merge_with_tbb(const MergeSort::Merge& merge) {
    if (merge.into.size() <= MergeSort::leaf) return MergeSort::merge_leaf(merge);
    const auto halves = MergeSort::split(merge);
    TbbFork::both([&] { merge_with_tbb(halves.first); }, [&] { merge_with_tbb(halves.second); });
}

void sort_with_tbb(MergeSort::Numbers numbers, MergeSort::Numbers spare, bool ends_in_spare) {
    if (numbers.size() <= MergeSort::leaf) return MergeSort::sort_leaf(numbers, spare, ends_in_spare);
    const std::size_t half = numbers.size() / 2;
    TbbFork::both([&] { sort_with_tbb(numbers.first(half), spare.first(half), !ends_in_spare); },
                  [&] { sort_with_tbb(numbers.subspan(half), spare.subspan(half), !ends_in_spare); });
    merge_with_tbb(ends_in_spare ? MergeSort::merge_of_halves(numbers, spare)
                                 : MergeSort::merge_of_halves(spare, numbers));
}

std::function<void()> in_arena(unsigned cores, const auto& work) {
    return [work, arena = std::make_shared<oneapi::tbb::task_arena>(static_cast<int>(cores))] { arena->execute(work); };
}

} // namespace

Contender onetbb_recursion(Recursion& problem, unsigned cores) {
    const auto work = [&problem] {
        TbbFork fork;
        problem.run(fork);
    };
    return {"oneTBB", &problem, static_cast<double>(problem.tasks()), in_arena(cores, work)};
}

Contender onetbb_sort(MergeSort& problem, unsigned cores) {
    return {"oneTBB", &problem, 1,
            in_arena(cores, [&problem] { sort_with_tbb(problem.numbers(), problem.spare(), false); })};
}

} // namespace bench

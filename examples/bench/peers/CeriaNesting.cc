#include "peers/Nesting.h"

#include <ceria/ceria.h>

#include <memory>

namespace bench {
namespace {

std::shared_ptr<ceria::TaskManager> manager_on(unsigned cores) {
    ceria::Config config;
    config.cpu_workers = cores;
    return std::make_shared<ceria::TaskManager>(config);
}

struct ForkByHandles {
    void both(const auto& first, const auto& second) {
        ceria::HTask child = manager.create_task(first);
        child.spawn();
        second();
        child.wait();
    }
    void each(unsigned count, const auto& branch, unsigned i = 0) {
        if (i + 1 == count) return branch(i);
        both([&branch, i] { branch(i); }, [&] { each(count, branch, i + 1); });
    }

    ceria::TaskManager& manager;
};

struct ForkInGroups {
    void both(const auto& first, const auto& second) {
        ceria::TaskGroup group(manager);
        group.create_task(first).spawn();
        second();
        group.wait();
    }
    void each(unsigned count, const auto& branch) {
        if (count == 1) return branch(0);
        ceria::TaskGroup group(manager);
        for (unsigned i = 0; i + 1 < count; ++i) group.create_task([&branch, i] { branch(i); }).spawn();
        branch(count - 1);
        group.wait();
    }

    ceria::TaskManager& manager;
};

template <class Fork>
Contender recursion_by(const char* name, Recursion& problem, unsigned cores) {
    return {name, &problem, static_cast<double>(problem.tasks()), [&problem, manager = manager_on(cores)] {
                Fork fork{*manager};
                manager->create_task([&] { problem.run(fork); }).spawn().wait();
            }};
}

ceria::HTask spawn_merge(ceria::TaskManager& manager, const MergeSort::Merge& merge) {
    const auto body = [&manager](MergeSort::Sorted a, MergeSort::Sorted b, MergeSort::Numbers into) {
        if (into.size() <= MergeSort::leaf) return MergeSort::merge_leaf({a, b, into});
        const auto [low, high] = MergeSort::split({a, b, into});
        spawn_merge(manager, low);
        spawn_merge(manager, high);
    };
    return manager.create_task(body, ceria::in(merge.a), ceria::in(merge.b), ceria::overwrite(merge.into)).spawn();
}

/// Nothing waits: the ranges put each merge after its two sorts.
ceria::HTask spawn_sort(ceria::TaskManager& manager, MergeSort::Numbers all, MergeSort::Numbers all_spare,
                        bool ends_in_spare) {
    const auto body = [&manager, ends_in_spare](MergeSort::Numbers numbers, MergeSort::Numbers spare) {
        if (numbers.size() <= MergeSort::leaf) return MergeSort::sort_leaf(numbers, spare, ends_in_spare);
        const std::size_t half = numbers.size() / 2;
        spawn_sort(manager, numbers.first(half), spare.first(half), !ends_in_spare);
        spawn_sort(manager, numbers.subspan(half), spare.subspan(half), !ends_in_spare);
        spawn_merge(manager, ends_in_spare ? MergeSort::merge_of_halves(numbers, spare)
                                           : MergeSort::merge_of_halves(spare, numbers));
    };
    return manager.create_task(body, ceria::inout(all), ceria::overwrite(all_spare)).spawn();
}

} // namespace

Contender ceria_recursion(Recursion& problem, unsigned cores) {
    return recursion_by<ForkByHandles>("Ceria", problem, cores);
}

Contender ceria_recursion_in_groups(Recursion& problem, unsigned cores) {
    return recursion_by<ForkInGroups>("Ceria, TaskGroup", problem, cores);
}

Contender ceria_sort(MergeSort& problem, unsigned cores) {
    return {"Ceria", &problem, 1, [&problem, manager = manager_on(cores)] {
                spawn_sort(*manager, problem.numbers(), problem.spare(), false).wait();
            }};
}

Contender ceria_replay(Wavefront& problem, unsigned cores) {
    const std::shared_ptr<ceria::TaskManager> manager = manager_on(cores);
    const ceria::Recording recording = manager->record([&] {
        problem.for_each_task([&](const Wavefront::Task& task) {
            manager
                ->create_task([](const Cell& above, const Cell& left, Cell& own) { Wavefront::run(above, left, own); },
                              ceria::in(task.above), ceria::in(task.left), ceria::overwrite(task.own))
                .spawn();
        });
    });
    return {"Ceria", &problem, static_cast<double>(problem.tasks()), [manager, recording] {
                recording.spawn();
                manager->wait_all();
            }};
}

} // namespace bench

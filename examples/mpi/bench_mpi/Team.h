#pragma once

#include "common/Console.h"
#include "mpi/Ranks.h"

#include <ceria/mpi.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace bench {

using ceria::mpi::Cluster;

/// Some of the ranks, with one worker each.
struct Team {
    explicit Team(MPI_Comm comm) : comm(comm), cluster(manager, comm) {}

    /// The seconds that the slowest rank takes.
    template <class Work>
    double time(Work work) const {
        MPI_Barrier(comm);
        const example::Stopwatch stopwatch;
        work();
        return combined(stopwatch.seconds(), MPI_MAX);
    }

    [[nodiscard]] double combined(double own, MPI_Op op) const {
        MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, op, comm);
        return own;
    }

    void print(const std::string& line) const {
        if (cluster.rank() == 0) example::print(line + '\n');
    }

    MPI_Comm comm;
    ceria::TaskManager manager{{.cpu_workers = 1, .devices = "none"}};
    Cluster cluster;
};

/// The first ranks of the job do the work, while the others wait in `all`, which leaves their cores idle.
template <class Work>
void with_team(Cluster& all, int ranks, Work work) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, all.rank() < ranks ? 0 : MPI_UNDEFINED, 0, &comm);
    if (comm != MPI_COMM_NULL) {
        {
            Team team(comm);
            work(team);
        }
        MPI_Comm_free(&comm);
    }
    all.wait_all();
}

inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

template <class Measure>
double median_of(std::uint64_t rounds, Measure measure) {
    std::vector<double> values(rounds);
    std::ranges::generate(values, measure);
    return median(values);
}

} // namespace bench

#pragma once

#include "Check.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

// The cases that `run_cases` runs, and the task functions that they share.

namespace test {

using ceria::mpi::Cluster;
using Bytes = std::span<std::uint8_t>;

constexpr std::size_t MiB = 1 << 20;

struct Case {
    const char* name;
    void (*run)(Cluster&);
    int least_ranks;
};
#define CASE(function, least_ranks) (Case{#function, function, least_ranks})

std::vector<Case> footprint_cases();
std::vector<Case> usage_cases();
std::vector<Case> failure_cases();
std::vector<Case> transfer_cases();
std::vector<Case> route_cases();
std::vector<Case> mismatch_cases();

inline void set(int value, std::span<int> elements) {
    std::ranges::fill(elements, value);
}

inline void add_up(std::span<const int> elements, int& sum) {
    sum = std::accumulate(elements.begin(), elements.end(), sum);
}

inline void fill_bytes(Bytes bytes) {
    std::ranges::fill(bytes, 1);
}

inline void look(std::span<const std::uint8_t> /*bytes*/) {}

// The program's own messages, with which one rank holds a task until another has come to some point.
inline void signal(int rank) {
    MPI_Send(nullptr, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
}
inline void await_signal() {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    for (int is_there = 0; is_there == 0; std::this_thread::sleep_for(std::chrono::milliseconds(1)))
        MPI_Test(&request, &is_there, MPI_STATUS_IGNORE);
}

} // namespace test

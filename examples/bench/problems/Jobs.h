#pragma once

#include "Harness.h"

#include <ceria/Extent.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace bench {

/// A kernel of the files bench_words and bench_groups. Each takes a number, an output that it also reads, and two
/// inputs.
struct JobKernel {
    enum class Kind : std::uint8_t { blend, iterate, relax, spread, multiply };
    static constexpr unsigned most_variants = 32;

    Kind kind;
    unsigned variant = 0; ///< Only `blend` and `iterate` have more than one.

    /// Differs for every kernel, and is small enough to index a table.
    [[nodiscard]] unsigned number() const { return static_cast<unsigned>(kind) * most_variants + variant; }
    [[nodiscard]] const char* name() const;
    /// Without ".cl" or ".cu".
    [[nodiscard]] std::string file() const;
    /// The compiler's option that selects the variant.
    [[nodiscard]] std::string option() const;

    bool operator<(const JobKernel& other) const { return number() < other.number(); }
};

/// One launch. Its three ranges are the first `words` of parts of the graph's array. The output is no input.
struct Job {
    static constexpr unsigned tile_side = 16;    ///< Of the work-groups of `relax` and `multiply`.
    static constexpr unsigned group_items = 128; ///< In those of `spread`.

    JobKernel kernel;
    std::uint32_t argument; ///< The kernel's first.
    std::size_t words;
    ceria::Extent global;
    ceria::Extent local;
    std::size_t output = 0;
    std::size_t left = 0;
    std::size_t right = 0;
};

/// Jobs on one array, which is cut into parts. Their result is that of running them in order.
struct JobGraph {
    struct Part {
        std::size_t first;
        std::size_t words;
    };

    std::string name;
    std::vector<Part> parts = {};
    std::vector<Job> jobs = {};

    /// Appends parts to the array.
    void add_parts(std::size_t count, std::size_t part_words);
    /// Appends a job on the parts with those indices.
    void add(Job job, std::size_t output, std::size_t left, std::size_t right);

    [[nodiscard]] std::size_t words() const { return parts.empty() ? 0 : parts.back().first + parts.back().words; }
    [[nodiscard]] std::set<JobKernel> kernels() const;
    /// For each job, the earlier ones that it must follow: the last writers of its parts, and since then the readers
    /// of its output.
    [[nodiscard]] std::vector<std::set<std::size_t>> predecessors() const;
};

/// A graph with its serial result. Before each run a contender sets its array on the device to `start()`, and
/// afterwards it copies that array to `result()`.
class Jobs : public Problem {
public:
    explicit Jobs(JobGraph graph);

    void reset() override;
    [[nodiscard]] bool solved() const override { return result_ == expected_; }

    [[nodiscard]] const JobGraph& graph() const { return graph_; }
    [[nodiscard]] double count() const { return static_cast<double>(graph_.jobs.size()); }
    [[nodiscard]] std::span<std::uint32_t> start() { return start_; }
    [[nodiscard]] std::span<std::uint32_t> result() { return result_; }

private:
    JobGraph graph_;
    std::vector<std::uint32_t> start_;
    std::vector<std::uint32_t> expected_;
    std::vector<std::uint32_t> result_;
};

} // namespace bench

#include "problems/Jobs.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>
#include <utility>

namespace bench {
namespace {

/// A job's ranges on the host, and what each kernel does with them.
struct SerialJob {
    std::span<std::uint32_t> output;
    std::span<const std::uint32_t> left;
    std::span<const std::uint32_t> right;

    void blend(std::uint32_t variant) const {
        for (std::size_t i = 0; i < output.size(); ++i) output[i] = (2 * variant + 3) * output[i] + left[i] + right[i];
    }

    void iterate(std::uint32_t variant, std::uint32_t steps) const {
        for (std::size_t i = 0; i < output.size(); ++i) output[i] += left[i] + right[i];
        for (std::uint32_t step = 0; step < steps; ++step) {
            for (std::uint32_t& value : output) value = value * (2 * value + 1) + (2 * variant + 1);
        }
    }

    void relax(std::uint32_t sweeps) const {
        constexpr std::size_t side = Job::tile_side;
        for (std::uint32_t sweep = 0; sweep < sweeps; ++sweep) {
            // Backwards, so that a cell's neighbours still have the values of the sweep before.
            for (std::size_t i = side * side; i-- != 0;) {
                const std::uint32_t beside = i % side == 0 ? left[i + side - 1] : output[i - 1];
                const std::uint32_t above = i < side ? right[i + (side - 1) * side] : output[i - side];
                const std::uint32_t value = 5 * output[i] + 3 * beside + above;
                output[i] = value ^ value >> 15;
            }
        }
    }

    void spread(std::uint32_t rounds) const {
        for (std::size_t i = 0; i < output.size(); ++i) output[i] += left[i] + 3 * right[i];
        for (std::size_t first = 0; first < output.size(); first += Job::group_items) {
            const std::span group = output.subspan(first, Job::group_items);
            for (std::uint32_t round = 0; round < rounds; ++round) {
                const std::uint32_t total = std::accumulate(group.begin(), group.end(), std::uint32_t{0});
                for (std::uint32_t& value : group) value = 5 * (value ^ value >> 15) + total;
            }
        }
    }

    void multiply(std::size_t side) const {
        for (std::size_t row = 0; row < side; ++row) {
            for (std::size_t k = 0; k < side; ++k) {
                const std::uint32_t factor = left[row * side + k];
                for (std::size_t column = 0; column < side; ++column)
                    output[row * side + column] += factor * right[k * side + column];
            }
        }
    }
};

void run_serially(const JobGraph& graph, std::span<std::uint32_t> array) {
    for (const Job& job : graph.jobs) {
        const auto range = [&](std::size_t part) { return array.subspan(graph.parts[part].first, job.words); };
        const SerialJob serial{range(job.output), range(job.left), range(job.right)};
        switch (job.kernel.kind) {
        case JobKernel::Kind::blend: serial.blend(job.kernel.variant); break;
        case JobKernel::Kind::iterate: serial.iterate(job.kernel.variant, job.argument); break;
        case JobKernel::Kind::relax: serial.relax(job.argument); break;
        case JobKernel::Kind::spread: serial.spread(job.argument); break;
        case JobKernel::Kind::multiply: serial.multiply(job.argument); break;
        }
    }
}

} // namespace

const char* JobKernel::name() const {
    constexpr std::array names{"blend", "iterate", "relax", "spread", "multiply"};
    return names.at(static_cast<std::size_t>(kind));
}

std::string JobKernel::file() const {
    return kind == Kind::blend || kind == Kind::iterate ? "bench_words" : "bench_groups";
}

std::string JobKernel::option() const {
    return "-DVARIANT=" + std::to_string(variant);
}

void JobGraph::add_parts(std::size_t count, std::size_t part_words) {
    for (std::size_t part = 0; part < count; ++part) parts.push_back({words(), part_words});
}

void JobGraph::add(Job job, std::size_t output, std::size_t left, std::size_t right) {
    // The peers launch with bare pointers, so nothing else would stop a job that leaves its parts.
    for (const std::size_t part : {output, left, right}) {
        if (job.words > parts.at(part).words) throw std::logic_error("a job of " + name + " is larger than its part");
    }
    job.output = output;
    job.left = left;
    job.right = right;
    jobs.push_back(job);
}

std::set<JobKernel> JobGraph::kernels() const {
    std::set<JobKernel> used;
    for (const Job& job : jobs) used.insert(job.kernel);
    return used;
}

std::vector<std::set<std::size_t>> JobGraph::predecessors() const {
    struct Users {
        std::optional<std::size_t> writer;
        std::vector<std::size_t> readers;
    };
    std::vector<Users> users(parts.size());
    std::vector<std::set<std::size_t>> all;
    for (const Job& job : jobs) {
        const std::size_t index = all.size();
        Users& of_output = users[job.output];
        std::set<std::size_t>& earlier = all.emplace_back(of_output.readers.begin(), of_output.readers.end());
        // Readers follow the writer themselves.
        if (of_output.readers.empty() && of_output.writer) earlier.insert(*of_output.writer);
        of_output = {index, {}};
        for (const std::size_t input : {job.left, job.right}) {
            Users& of_input = users[input];
            if (of_input.writer) earlier.insert(*of_input.writer);
            of_input.readers.push_back(index);
        }
    }
    return all;
}

Jobs::Jobs(JobGraph graph) : graph_(std::move(graph)), start_(graph_.words()), result_(graph_.words()) {
    // Values with a pattern would soon give products whose low bits are all zero.
    std::mt19937 random(1); // NOLINT(cert-msc32-c, cert-msc51-cpp): every run gets the same values
    for (std::uint32_t& word : start_) word = static_cast<std::uint32_t>(random());
    expected_ = start_;
    run_serially(graph_, expected_);
}

void Jobs::reset() {
    std::ranges::fill(result_, 0);
}

} // namespace bench

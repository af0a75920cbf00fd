// Filters images through their spectra. Reading, decoding, FFTs, encoding and writing overlap in one pipeline.

#include "Job.h"

#include <common/Console.h>
#include <common/Program.h>
#include <common/Progress.h>
#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <stdexcept>

namespace fft_filter {
namespace {

constexpr std::size_t read_ahead = 2;
constexpr std::size_t most_jobs = 64;
constexpr std::size_t most_bytes = std::size_t{1} << 30;

struct Options {
    std::vector<std::string> inputs;
    std::string output;
    std::string pass = "low";
    Response response;
};

/// Keeps several images in flight, within a bound on their memory, and reports them in order.
class Pipeline {
public:
    Pipeline(example::Session& session, const Filter& filter) : session_(session), filter_(filter) {}

    /// Returns the number of images written.
    std::size_t run(const std::vector<Order>& orders) {
        const example::Progress progress(
            [&] { return fmt::format("{} of {} images done", finished_.load(), orders.size()); });
        for (const Order& order : orders) {
            jobs_.emplace_back(session_.manager(), order);
            if (jobs_.size() - started_ > read_ahead) start_next();
        }
        while (started_ < jobs_.size()) start_next();
        while (!jobs_.empty()) finish_oldest();
        return written_;
    }

private:
    void start_next() {
        while (started_ >= most_jobs || bytes_ > most_bytes) finish_oldest();
        Job& job = jobs_[started_++];
        job.start(filter_, session_.verify());
        bytes_ += job.bytes();
    }

    void finish_oldest() {
        Job& job = jobs_.front();
        if (succeeded(job)) {
            ++written_;
            example::print(example::printable(job.order().output.native()) + '\n');
        }
        bytes_ -= job.bytes();
        jobs_.pop_front();
        --started_;
        ++finished_;
    }

    static bool succeeded(Job& job) try {
        job.finish();
        return true;
    } catch (const std::exception& error) {
        example::say(error.what());
        return false;
    }

    example::Session& session_;
    const Filter& filter_;
    std::deque<Job> jobs_; ///< The started ones, then those that are only being read.
    std::size_t started_ = 0;
    std::size_t bytes_ = 0;
    std::size_t written_ = 0;
    std::atomic<std::size_t> finished_ = 0;
};

bool run(example::Session& session, Options options) {
    options.response.high_pass = options.pass == "high";
    const Filter filter(session.manager(), session.where(), options.response);
    if (!options.inputs.empty() && options.inputs[0].empty()) throw std::runtime_error("the input's name is empty");
    const std::vector<Order> orders =
        make_orders(options.inputs.empty() ? "" : options.inputs[0], options.output, "-" + options.pass);

    const example::Stopwatch stopwatch;
    const std::size_t written = Pipeline(session, filter).run(orders);
    if (written > 0) {
        session.report(fmt::format("filtered {} of {} images", written, orders.size()), stopwatch.seconds());
        if (session.verify()) example::say("verified against a convolution");
    }
    return written == orders.size();
}

} // namespace
} // namespace fft_filter

int main(int argc, char** argv) {
    fft_filter::Options options;
    example::Program program("fft_filter", "Keeps the low or the high frequencies of PNG and JPEG images. It writes "
                                           "PNG files, and prints their names.");
    program.add_verify("a convolution in double precision");
    program.add_choice("--pass", options.pass, {"low", "high"}, "low blurs, and high leaves the edges on grey");
    program.add_real("--cutoff", options.response.cutoff, fft_filter::min_cutoff, fft_filter::max_cutoff,
                     "The frequency that is halved, in cycles a pixel");
    program.add_path("-o,--output", options.output,
                     "The file or folder to write. For photo.jpg it is photo-low.png or photo-high.png.");
    program.add_operands("[IMAGE | FOLDER]", options.inputs, 1, "With no input it filters a built-in chart.");
    return program.run(argc, argv,
                       [&](example::Session& session) { return fft_filter::run(session, options) ? 0 : 1; });
}

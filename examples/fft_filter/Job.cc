#include "Job.h"

#include "Chart.h"
#include "Decode.h"
#include "Reference.h"

#include <ceria/ceria.h>
#include <common/Console.h>
#include <common/Files.h>
#include <common/Png.h>
#include <fmt/core.h>

#include <stdexcept>
#include <system_error>
#include <utility>

namespace fft_filter {

using ceria::in, ceria::inout, ceria::overwrite;

static_assert(max_samples <= example::max_image_samples);

constexpr std::size_t max_file_bytes = std::size_t{1} << 30;

Job::Job(ceria::TaskManager& manager, Order order) : order_(std::move(order)), tasks_(manager) {
    const auto read = [&path = order_.input](File& file) {
        file.bytes = path.empty() ? chart_file() : example::read_file(path, max_file_bytes);
    };
    tasks_.create_task(read, inout(input_)).set_cpu(ceria::IO_ANY).spawn();
}

void Job::start(const Filter& filter, bool verify) try {
    tasks_.wait();
    spawn_steps(filter, verify);
} catch (const std::exception&) {
    error_ = std::current_exception();
}

// The steps are ordered by the data that they name. If one fails, those after it are skipped, so no file is written.
void Job::spawn_steps(const Filter& filter, bool verify) {
    const Shape shape = shape_of(input_.bytes);
    if (shape.samples() > max_samples) {
        throw std::runtime_error(fmt::format("{} x {} pixels with {} channels is over the limit of {} samples",
                                             shape.width, shape.height, shape.channels, max_samples));
    }
    source_.resize(shape.samples());
    result_.resize(shape.samples());

    const auto unpack = [](File& file, std::span<std::uint8_t> samples) {
        decode(std::exchange(file.bytes, {}), samples);
    };
    tasks_.create_task(unpack, inout(input_), overwrite(source_)).spawn();

    filter.spawn(tasks_, shape, source_, result_);

    const auto pack = [shape](std::span<const std::uint8_t> samples, File& file) {
        file.bytes = example::encode_png(shape.width, shape.height, shape.channels, samples);
    };
    tasks_.create_task(pack, in(result_), inout(output_)).spawn();

    const auto save = [&path = order_.output](const File& file) { example::write_file(path, file.bytes); };
    ceria::HTask write = tasks_.create_task(save, in(output_));
    if (verify) write.wait_for(spawn_check(tasks_, filter.response(), shape, source_, result_));
    write.set_cpu(ceria::IO_ANY).spawn();
}

void Job::finish() try {
    tasks_.wait();
    if (error_) std::rethrow_exception(error_);
} catch (const std::system_error&) {
    throw; // It names its file already.
} catch (const std::exception& error) {
    const std::string name = order_.input.empty() ? "the built-in chart" : example::printable(order_.input.native());
    throw std::runtime_error(fmt::format("{}: {}", name, error.what()));
}

} // namespace fft_filter

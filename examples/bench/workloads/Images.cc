// A chain of large image kernels, against the same launches on two images that were made beforehand.

#include "workloads/Images.h"

#include "Process.h"
#include "Workloads.h"
#include "peers/OpenCl.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace bench {

Shifts::Shifts(const Settings& settings, bool on_gpu)
    : side(settings.size(on_gpu ? 4096 : 1024, 64)),
      steps(static_cast<std::uint32_t>(settings.size(on_gpu ? 200 : 20, 4))), pixels_(side * side) {}

Shifts::Pixel Shifts::first_at(std::size_t x, std::size_t y) const {
    return {static_cast<std::uint32_t>(x % side), static_cast<std::uint32_t>(y % side), round_,
            static_cast<std::uint32_t>((x % side) * (y % side))};
}

void Shifts::reset() {
    ++round_;
    for (std::size_t i = 0; i < pixels_.size(); ++i) pixels_[i] = first_at(i, i / side);
}

bool Shifts::solved() const {
    for (std::size_t i = 0; i < pixels_.size(); ++i) {
        Pixel expected = first_at(i + steps, i / side + steps);
        for (std::uint32_t& channel : expected) channel += steps;
        if (pixels_[i] != expected) return false;
    }
    return true;
}

Row race_on_images(const Settings& settings, CeriaOnDevice& ceria, const char* file, Shifts& problem,
                   const Contender& plain) {
    constexpr int shift = 0;
    constexpr ceria::ImageFormat format{ceria::ImageChannels::rgba, ceria::ImageScalar::u32};
    ceria::TaskManager& manager = ceria.manager();
    manager.gpu_register_task(shift, own_executable().replace_filename(file), "shift");
    const ceria::Extent size{problem.side, problem.side};
    ceria::Buffer<Shifts::Pixel> from = manager.allocate<Shifts::Pixel>(problem.pixels().size());
    ceria::Buffer<Shifts::Pixel> to = manager.allocate<Shifts::Pixel>(problem.pixels().size());

    const auto run = [&] {
        for (std::uint32_t step = 0; step < problem.steps; ++step, std::swap(from, to)) {
            manager
                .create_task(shift, ceria::image(ceria::in(from), size, format),
                             ceria::image(ceria::overwrite(to), size, format))
                .NDrange(size, {Shifts::block_side, Shifts::block_side})
                .set_cpu(ceria::gpu(0))
                .spawn();
        }
        manager.wait_all();
    };
    Contender ours{"Ceria", &problem, static_cast<double>(problem.steps), run};
    ours.before = [&] {
        std::ranges::copy(problem.pixels(), from.write().begin());
        from.prefetch(ceria::gpu(0));
        manager.wait_all();
    };
    ours.after = [&] { std::ranges::copy(from.read(), problem.pixels().begin()); };

    Row row{fmt::format("a chain of {} kernels of {} on images of {} MiB", problem.steps, file,
                        problem.pixels().size_bytes() >> 20U),
            ceria.device().name, "us a task", race({ours, plain}, settings.repeats, microseconds)};
    row.want_at_most(ours.name, 1.05, plain.name, ceria.on_gpu());
    row.notes.emplace_back(ceria.on_gpu() ? "Ceria's time includes the copy of the first Buffer into its image"
                                          : "a device that works in place copies the images for each task");
    return row;
}

Rows large_images(const Settings& settings) {
    constexpr const char* file = "bench_images.cl";
    CeriaOnDevice ceria;
    if (find_device(ceria.device()).getInfo<CL_DEVICE_IMAGE_SUPPORT>() == CL_FALSE)
        throw LeftOut("the first device has no images");
    Shifts problem(settings, ceria.on_gpu());
    const OpenCl opencl(ceria.device(), file);
    const cl::CommandQueue queue = opencl.queue();
    cl::Kernel kernel = opencl.kernel("shift");
    const cl::ImageFormat format(CL_RGBA, CL_UNSIGNED_INT32);
    const std::array images{opencl.image(format, problem.side, problem.side),
                            opencl.image(format, problem.side, problem.side)};

    const auto run = [&] {
        for (std::uint32_t step = 0; step < problem.steps; ++step) {
            set_arguments(kernel, images[step % 2], images[1 - step % 2]);
            check(queue.enqueueNDRangeKernel(kernel, cl::NullRange, {problem.side, problem.side},
                                             {Shifts::block_side, Shifts::block_side}),
                  "clEnqueueNDRangeKernel");
        }
        finish(queue);
    };
    Contender plain{"plain loop", &problem, static_cast<double>(problem.steps), run};
    const std::array<std::size_t, 3> corner{};
    const std::array<std::size_t, 3> whole{problem.side, problem.side, 1};
    plain.before = [&] {
        check(queue.enqueueWriteImage(images[0], CL_TRUE, corner, whole, 0, 0, problem.pixels().data()),
              "clEnqueueWriteImage");
        finish(queue);
    };
    plain.after = [&] {
        check(queue.enqueueReadImage(images[0], CL_TRUE, corner, whole, 0, 0, problem.pixels().data()),
              "clEnqueueReadImage");
    };
    return {race_on_images(settings, ceria, file, problem, plain)};
}

} // namespace bench

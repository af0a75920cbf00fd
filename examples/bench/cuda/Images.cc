// The workload images through CUDA: a plain loop reads one array as a texture, and writes another as a surface.

#include "workloads/Images.h"

#include "Workloads.h"
#include "cuda/Card.h"

namespace bench {
namespace {

/// A square array of the problem's pixels, with both its objects.
class PixelArray {
public:
    explicit PixelArray(std::size_t side) {
        const cudaChannelFormatDesc format{32, 32, 32, 32, cudaChannelFormatKindUnsigned};
        cudaResourceDesc resource{};
        resource.resType = cudaResourceTypeArray;
        ceria::check_cuda(cudaMallocArray(&resource.res.array.array, &format, side, side, cudaArraySurfaceLoadStore),
                          "cudaMallocArray");
        array.reset(resource.res.array.array);
        const cudaTextureDesc nearest{};
        ceria::check_cuda(cudaCreateTextureObject(&texture, &resource, &nearest, nullptr), "cudaCreateTextureObject");
        ceria::check_cuda(cudaCreateSurfaceObject(&surface, &resource), "cudaCreateSurfaceObject");
    }
    PixelArray(const PixelArray&) = delete;
    PixelArray& operator=(const PixelArray&) = delete;
    ~PixelArray() {
        cudaDestroySurfaceObject(surface);
        cudaDestroyTextureObject(texture);
    }

    Owned<cudaArray_t> array{nullptr, cudaFreeArray};
    cudaTextureObject_t texture = 0;
    cudaSurfaceObject_t surface = 0;
};

} // namespace

extern "C" void cuda_images(const Settings& settings, Rows& rows) {
    constexpr const char* file = "bench_images.cu";
    CeriaOnDevice ceria("Ceria", {}, Api::cuda);
    const Card card(ceria.manager());
    Shifts problem(settings, true);
    std::array images{PixelArray(problem.side), PixelArray(problem.side)};

    const auto run = [&, kernel = card.kernel("shift", file)] {
        const auto blocks = static_cast<unsigned>(problem.side / Shifts::block_side);
        for (std::uint32_t step = 0; step < problem.steps; ++step) {
            std::array<void*, 2> arguments{&images[step % 2].texture, &images[1 - step % 2].surface};
            card.launch_on(card.stream(), kernel, {blocks, blocks}, {Shifts::block_side, Shifts::block_side},
                           arguments.data());
        }
        card.wait();
    };
    Contender plain{"plain loop", &problem, static_cast<double>(problem.steps), run};
    const std::size_t row_bytes = problem.side * sizeof(Shifts::Pixel);
    plain.before = [&] {
        ceria::check_cuda(cudaMemcpy2DToArrayAsync(images[0].array.get(), 0, 0, problem.pixels().data(), row_bytes,
                                                   row_bytes, problem.side, cudaMemcpyHostToDevice, card.stream()),
                          "cudaMemcpy2DToArrayAsync");
        card.wait();
    };
    plain.after = [&] {
        ceria::check_cuda(cudaMemcpy2DFromArray(problem.pixels().data(), row_bytes, images[0].array.get(), 0, 0,
                                                row_bytes, problem.side, cudaMemcpyDeviceToHost),
                          "cudaMemcpy2DFromArray");
    };
    rows.push_back(race_on_images(settings, ceria, file, problem, plain));
}

} // namespace bench

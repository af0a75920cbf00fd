#pragma once

#include "gpu/Device.h"
#include "opencl/OpenCl.h"
#include "opencl/OpenClCopier.h"
#include "opencl/OpenClMemory.h"
#include "opencl/OpenClQueues.h"

#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

AllImageLimits image_limits_of(const cl::Context& context, const cl::Device& device);

/// Makes a device's images and samplers, and copies between images and ranges. `Device` has the contracts.
class OpenClImages {
public:
    OpenClImages(const cl::Context& context, OpenClQueues& queues, OpenClMemory& memory, OpenClCopier& copier)
        : context_(context), queues_(queues), memory_(memory), copier_(copier) {}

    std::shared_ptr<Image> make(const ImageShape& shape);
    void load(Image& image, const Operand& range);
    void store(Image& image, const Operand& range);

    static cl_mem handle_of(const Image& image);
    cl_sampler handle_of(ImageSampler settings);

private:
    const cl::Context& context_;
    OpenClQueues& queues_;
    OpenClMemory& memory_;
    OpenClCopier& copier_;
    std::vector<std::pair<ImageSampler, cl::Sampler>> samplers_;
};

} // namespace ceria::detail

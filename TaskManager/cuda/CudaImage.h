#pragma once

#include "cuda/Context.h"
#include "cuda/CudaAllocation.h"
#include "gpu/Image.h"

#include <ceria/ImageSampler.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace ceria::detail {

AllImageLimits cuda_image_limits(const std::function<std::size_t(CUdevice_attribute)>& limit);

/// A CUDA array, with the texture and surface objects that kernels have asked for. Each call but the destructor needs
/// the context current.
class CudaImage final : public Image {
public:
    CudaImage(const Context& context, const ImageShape& shape);
    CudaImage(const CudaImage&) = delete;
    CudaImage& operator=(const CudaImage&) = delete;
    ~CudaImage() override;

    // The range's rows are packed.
    void load(CUdeviceptr from, CUstream stream) const;
    void store(CUdeviceptr to, CUstream stream) const;

    CUtexObject texture(ImageSampler settings);
    CUsurfObject surface();

private:
    [[nodiscard]] CUDA_RESOURCE_DESC resource() const;
    [[nodiscard]] CUDA_MEMCPY3D whole_copy() const;

    const Context& context_;
    Owned<CUarray> array_;
    std::optional<CudaAllocation> linear_; ///< In place of the array, for the kind `buffer`.
    std::vector<std::pair<ImageSampler, CUtexObject>> textures_;
    CUsurfObject surface_ = 0;
};

} // namespace ceria::detail

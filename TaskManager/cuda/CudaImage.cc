#include "cuda/CudaImage.h"

#include <algorithm>
#include <array>

namespace ceria::detail {

namespace {

// In the order of Ceria's enumerators. It is a texture's flag that turns integers into floats.
constexpr std::array<CUarray_format, scalar_table.size()> array_formats{
    CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
    CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
    CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
constexpr std::array address_modes{CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_BORDER, CU_TR_ADDRESS_MODE_WRAP,
                                   CU_TR_ADDRESS_MODE_MIRROR};

CUarray_format array_format_of(ImageFormat format) {
    return array_formats[static_cast<std::size_t>(format.scalar)];
}

unsigned channels_in(ImageFormat format) {
    return static_cast<unsigned>(facts_of(format.channels).count);
}

/// Any later kernel may take it as a surface, or gather from it.
CUarray make_array(const ImageShape& shape) {
    const std::size_t dimensions = facts_of(shape.kind).dimensions;
    CUDA_ARRAY3D_DESCRIPTOR description{shape.size[0],
                                        dimensions > 1 ? shape.size[1] : 0,
                                        dimensions > 2 ? shape.size[2] : 0,
                                        array_format_of(shape.format),
                                        channels_in(shape.format),
                                        CUDA_ARRAY3D_SURFACE_LDST};
    if (shape.kind == ImageKind::layers) description.Flags |= CUDA_ARRAY3D_LAYERED;
    CUarray array = nullptr;
    if (shape.kind == ImageKind::plane) {
        // The driver refuses this for the largest planes.
        CUDA_ARRAY3D_DESCRIPTOR gathered = description;
        gathered.Flags |= CUDA_ARRAY3D_TEXTURE_GATHER;
        if (cu().cuArray3DCreate(&array, &gathered) == CUDA_SUCCESS) return array;
    }
    CERIA_CU(cuArray3DCreate, &array, &description);
    return array;
}

} // namespace

AllImageLimits cuda_image_limits(const std::function<std::size_t(CUdevice_attribute)>& limit) {
// An array serves as both, so the lower limit counts.
#define CERIA_MOST(which)                                                                                              \
    std::min(limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE##which), limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE##which))
    AllImageLimits all{
        {{.largest = {CERIA_MOST(1D_WIDTH), 1, 1}},
         {.largest = {limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH), 1, 1}},
         {.largest = {CERIA_MOST(2D_WIDTH), CERIA_MOST(2D_HEIGHT), 1}},
         {.largest = {CERIA_MOST(2D_LAYERED_WIDTH), CERIA_MOST(2D_LAYERED_HEIGHT), CERIA_MOST(2D_LAYERED_LAYERS)}},
         {.largest = {CERIA_MOST(3D_WIDTH), CERIA_MOST(3D_HEIGHT), CERIA_MOST(3D_DEPTH)}}}};
#undef CERIA_MOST
    for (ImageLimits& limits : all) {
        for (std::size_t number = 0; number < format_count; ++number)
            limits.formats[number] = format_numbered(number).channels <= ImageChannels::rgba;
    }
    return all;
}

CudaImage::CudaImage(const Context& context, const ImageShape& shape) : Image(Api::cuda, shape), context_(context) {
    if (shape.kind == ImageKind::buffer) {
        linear_.emplace(context, shape.bytes());
    } else {
        array_ = {make_array(shape), {&context, cu().cuArrayDestroy}};
    }
}

CudaImage::~CudaImage() {
    const Context::Scope scope(context_);
    for (const auto& [settings, object] : textures_) cu().cuTexObjectDestroy(object);
    if (surface_ != 0) cu().cuSurfObjectDestroy(surface_);
}

CUDA_MEMCPY3D CudaImage::whole_copy() const {
    CUDA_MEMCPY3D copy{};
    copy.WidthInBytes = copy.srcPitch = copy.dstPitch = shape.row_bytes();
    copy.Height = copy.srcHeight = copy.dstHeight = shape.size[1];
    copy.Depth = shape.size[2];
    return copy;
}

void CudaImage::load(CUdeviceptr from, CUstream stream) const {
    if (linear_) return CERIA_CU(cuMemcpyDtoDAsync, linear_->address(), from, shape.bytes(), stream);
    CUDA_MEMCPY3D copy = whole_copy();
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = from;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = array_.get();
    CERIA_CU(cuMemcpy3DAsync, &copy, stream);
}

void CudaImage::store(CUdeviceptr to, CUstream stream) const {
    if (linear_) return CERIA_CU(cuMemcpyDtoDAsync, to, linear_->address(), shape.bytes(), stream);
    CUDA_MEMCPY3D copy = whole_copy();
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = array_.get();
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = to;
    CERIA_CU(cuMemcpy3DAsync, &copy, stream);
}

CUDA_RESOURCE_DESC CudaImage::resource() const {
    CUDA_RESOURCE_DESC resource{};
    resource.resType = linear_ ? CU_RESOURCE_TYPE_LINEAR : CU_RESOURCE_TYPE_ARRAY;
    if (linear_) {
        resource.res.linear = {linear_->address(), array_format_of(shape.format), channels_in(shape.format),
                               shape.bytes()};
    } else {
        resource.res.array.hArray = array_.get();
    }
    return resource;
}

CUtexObject CudaImage::texture(ImageSampler settings) {
    // An index is not filtered or scaled.
    if (linear_) settings = {};
    for (const auto& [known, object] : textures_) {
        if (known == settings) return object;
    }
    CUDA_TEXTURE_DESC description{};
    std::ranges::fill(description.addressMode, address_modes[static_cast<std::size_t>(settings.edge())]);
    description.filterMode =
        settings.filter() == ImageFilter::linear ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
    if (settings.coordinates() == ImageCoordinates::normalized) description.flags |= CU_TRSF_NORMALIZED_COORDINATES;
    if (!facts_of(shape.format.scalar).is_read_as_float) description.flags |= CU_TRSF_READ_AS_INTEGER;
    const CUDA_RESOURCE_DESC pixels = resource();
    CUtexObject made = 0;
    CERIA_CU(cuTexObjectCreate, &made, &pixels, &description, nullptr);
    return textures_.emplace_back(settings, made).second;
}

CUsurfObject CudaImage::surface() {
    if (surface_ != 0) return surface_;
    const CUDA_RESOURCE_DESC pixels = resource();
    CERIA_CU(cuSurfObjectCreate, &surface_, &pixels);
    return surface_;
}

} // namespace ceria::detail

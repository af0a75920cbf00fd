#include "opencl/OpenClImages.h"

#include <algorithm>
#include <array>

namespace ceria::detail {

namespace {

// In the order of Ceria's enumerators.
constexpr std::array<cl_channel_order, channel_table.size()> channel_orders{CL_R, CL_RG,        CL_RGBA,     CL_BGRA,
                                                                            CL_A, CL_INTENSITY, CL_LUMINANCE};
constexpr std::array<cl_channel_type, scalar_table.size()> channel_types{
    CL_UNORM_INT8,     CL_SNORM_INT8,   CL_UNORM_INT16,    CL_SNORM_INT16,  CL_UNSIGNED_INT8, CL_SIGNED_INT8,
    CL_UNSIGNED_INT16, CL_SIGNED_INT16, CL_UNSIGNED_INT32, CL_SIGNED_INT32, CL_HALF_FLOAT,    CL_FLOAT};
constexpr std::array<cl_mem_object_type, image_kinds.size()> image_types{
    CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE1D_BUFFER, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY,
    CL_MEM_OBJECT_IMAGE3D};
constexpr std::array<cl_addressing_mode, 4> addressing_modes{CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP,
                                                             CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT};

constexpr std::array<std::size_t, 3> first_pixel{};

class OpenClImage final : public Image {
public:
    OpenClImage(const ImageShape& shape, OpenClMemory& memory) : Image(Api::opencl, shape), memory_(memory) {}
    OpenClImage(const OpenClImage&) = delete;
    OpenClImage& operator=(const OpenClImage&) = delete;
    ~OpenClImage() override { memory_.note_release(); }

    cl::Buffer pixels; ///< Null unless it is of the kind `buffer`.
    cl::Memory object;

private:
    OpenClMemory& memory_;
};

cl_image_format opencl_format(ImageFormat format) {
    return {channel_orders[static_cast<std::size_t>(format.channels)],
            channel_types[static_cast<std::size_t>(format.scalar)]};
}

/// OpenCL wants 0 for an image that has no planes.
std::size_t slice_pitch_of(const Image& image, const Operand& range) {
    return facts_of(image.shape.kind).dimensions == 3 ? range.plane_pitch : 0;
}

} // namespace

AllImageLimits image_limits_of(const cl::Context& context, const cl::Device& device) {
    if (device.getInfo<CL_DEVICE_IMAGE_SUPPORT>() == CL_FALSE) return {};
    const auto most = [&](cl_device_info which) {
        std::size_t pixels = 0;
        device.getInfo(which, &pixels);
        return pixels;
    };
    const std::size_t width = most(CL_DEVICE_IMAGE2D_MAX_WIDTH);
    const std::size_t height = most(CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    AllImageLimits all{{{.largest = {width, 1, 1}},
                        {.largest = {most(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), 1, 1}},
                        {.largest = {width, height, 1}},
                        {.largest = {width, height, most(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)}},
                        {.largest = {most(CL_DEVICE_IMAGE3D_MAX_WIDTH), most(CL_DEVICE_IMAGE3D_MAX_HEIGHT),
                                     most(CL_DEVICE_IMAGE3D_MAX_DEPTH)}}}};
    for (std::size_t kind = 0; kind < all.size(); ++kind) {
        // A driver that refuses the question has no such images.
        std::vector<cl::ImageFormat> formats;
        context.getSupportedImageFormats(CL_MEM_READ_WRITE, image_types[kind], &formats);
        for (std::size_t number = 0; number < format_count; ++number) {
            const cl_image_format wanted = opencl_format(format_numbered(number));
            all[kind].formats[number] = std::ranges::any_of(formats, [&](const cl_image_format& format) {
                return format.image_channel_order == wanted.image_channel_order &&
                       format.image_channel_data_type == wanted.image_channel_data_type;
            });
        }
    }
    return all;
}

std::shared_ptr<Image> OpenClImages::make(const ImageShape& shape) {
    auto image = std::make_shared<OpenClImage>(shape, memory_);
    if (shape.kind == ImageKind::buffer) image->pixels = memory_.make_buffer(CL_MEM_READ_WRITE, shape.bytes());
    cl_image_desc description{};
    description.image_type = image_types[static_cast<std::size_t>(shape.kind)];
    description.image_width = shape.size[0];
    description.image_height = shape.size[1];
    (shape.kind == ImageKind::layers ? description.image_array_size : description.image_depth) = shape.size[2];
    description.buffer = image->pixels();
    const cl_image_format format = opencl_format(shape.format);
    cl_int status = CL_SUCCESS;
    image->object = clCreateImage(context_(), CL_MEM_READ_WRITE, &format, &description, nullptr, &status);
    check(status, "clCreateImage");
    return image;
}

/// It copies from the whole arena at an offset. PoCL 3.1 crashes on a copy from a sub-buffer to an image.
void OpenClImages::load(Image& image, const Operand& range) {
    const auto& own = static_cast<const OpenClImage&>(image);
    const OpenClMemory::Spot from = memory_.spot(range.address);
    if (own.pixels() != nullptr) {
        return from.buffer == nullptr
                   ? copier_.write(Queue::run, {own.pixels(), 0}, pointer_to(from.offset), {range.bytes}, nullptr)
                   : copier_.move(Queue::run, {own.pixels(), 0}, from, {range.bytes});
    }
    const auto command = [&](cl_command_queue queue, auto... events) {
        if (from.buffer == nullptr) {
            return clEnqueueWriteImage(queue, own.object(), CL_FALSE, first_pixel.data(), own.shape.size.data(),
                                       range.pitch, slice_pitch_of(own, range), pointer_to(from.offset), events...);
        }
        return clEnqueueCopyBufferToImage(queue, from.buffer, own.object(), from.offset, first_pixel.data(),
                                          own.shape.size.data(), events...);
    };
    check(queues_.enqueue(Queue::run, nullptr, command),
          from.buffer == nullptr ? "clEnqueueWriteImage" : "clEnqueueCopyBufferToImage");
}

void OpenClImages::store(Image& image, const Operand& range) {
    const auto& own = static_cast<const OpenClImage&>(image);
    const OpenClMemory::Spot to = memory_.spot(range.address);
    if (own.pixels() != nullptr) {
        return to.buffer == nullptr
                   ? copier_.read(Queue::run, pointer_to(to.offset), {own.pixels(), 0}, {range.bytes}, nullptr)
                   : copier_.move(Queue::run, to, {own.pixels(), 0}, {range.bytes});
    }
    const auto command = [&](cl_command_queue queue, auto... events) {
        if (to.buffer == nullptr) {
            return clEnqueueReadImage(queue, own.object(), CL_FALSE, first_pixel.data(), own.shape.size.data(),
                                      range.pitch, slice_pitch_of(own, range), pointer_to(to.offset), events...);
        }
        return clEnqueueCopyImageToBuffer(queue, own.object(), to.buffer, first_pixel.data(), own.shape.size.data(),
                                          to.offset, events...);
    };
    check(queues_.enqueue(Queue::run, nullptr, command),
          to.buffer == nullptr ? "clEnqueueReadImage" : "clEnqueueCopyImageToBuffer");
}

cl_mem OpenClImages::handle_of(const Image& image) {
    return static_cast<const OpenClImage&>(image).object();
}

cl_sampler OpenClImages::handle_of(ImageSampler settings) {
    for (const auto& [known, object] : samplers_) {
        if (known == settings) return object();
    }
    cl_int status = CL_SUCCESS;
    cl::Sampler made(context_, settings.coordinates() == ImageCoordinates::normalized ? CL_TRUE : CL_FALSE,
                     addressing_modes[static_cast<std::size_t>(settings.edge())],
                     settings.filter() == ImageFilter::linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &status);
    check(status, "clCreateSampler");
    return samplers_.emplace_back(settings, std::move(made)).second();
}

} // namespace ceria::detail

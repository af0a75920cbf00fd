#include "opencl/ProgramCache.h"

#include "opencl/Quirks.h"
#include "program/StoredProgram.h"

#include <utility>

namespace ceria::detail {
namespace {

std::vector<std::string> describe(const cl::Device& device) {
    const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
    std::vector<std::string> target = compiler_variables();
    target.insert(target.end(), {platform.getInfo<CL_PLATFORM_NAME>(), platform.getInfo<CL_PLATFORM_VERSION>(),
                                 device.getInfo<CL_DEVICE_NAME>(), device.getInfo<CL_DEVICE_VERSION>(),
                                 device.getInfo<CL_DRIVER_VERSION>(), device.getInfo<CL_DEVICE_EXTENSIONS>(),
                                 std::to_string(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>())});
    return target;
}

/// The driver may fail to give a binary, or to load one.
bool have_same_forms(const BuiltProgram& built, const StoredProgram& stored) {
    return built.original() != nullptr && !stored.original.empty() &&
           (built.rewritten() == nullptr) == stored.rewritten.empty() &&
           (built.flat() == nullptr) == stored.flat.empty();
}

} // namespace

ProgramCache::ProgramCache(cl::Context context, cl::Device device, const KernelSource& source,
                           const std::filesystem::path& folder)
    : context_(std::move(context)), device_(std::move(device)), options_(source.options),
      key_(program_key(source, describe(device_))), disk_(folder) {}

std::optional<BuiltProgram> ProgramCache::load() const {
    const auto bytes = disk_.load(key_);
    auto stored = bytes ? decode_program(*bytes) : std::nullopt;
    if (!stored) return std::nullopt;
    const auto from_binary = [this](const std::vector<unsigned char>& binary) {
        return program_from_binary(context_, device_, binary, options_);
    };
    BuiltProgram program{from_binary(stored->original), from_binary(stored->rewritten), from_binary(stored->flat),
                         std::move(stored->kernels), true};
    return have_same_forms(program, *stored) ? std::optional(std::move(program)) : std::nullopt;
}

void ProgramCache::store(const BuiltProgram& program) const {
    const StoredProgram stored{binary_of(program.original), binary_of(program.rewritten), binary_of(program.flat),
                               program.kernels};
    if (have_same_forms(program, stored)) disk_.store(key_, encode(stored));
}

} // namespace ceria::detail

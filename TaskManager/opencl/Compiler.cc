#include "opencl/Compiler.h"

#include "program/LineMap.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <random>
#include <utility>

namespace ceria::detail {

Compiler::Compiler(cl::Context context, cl::Device device, const KernelSource& source)
    : context_(std::move(context)), device_(std::move(device)), source_(source),
      options_("-cl-kernel-arg-info " + source.options) {
    for (const std::filesystem::path& folder : source.include_folders) {
        std::unique_ptr<DIR, CloseFolder> handle(opendir(folder.c_str()));
        if (!handle) continue;
        std::string name = folder.string();
        // PoCL 3.1 fails on a quoted path, and every driver splits an unquoted one at its spaces.
        if (name.find_first_of(" \t\n\"'\\") != std::string::npos) {
            name = fmt::format("/proc/self/fd/{}", dirfd(handle.get()));
            aliases_.push_back({std::move(handle), name, folder.string()});
        }
        options_ += " -I " + name;
    }
    if (!source.is_complete) {
        // The salt is a declaration and no comment, since a driver may key its cache on preprocessed text.
        std::random_device random;
        salt_ = fmt::format("\ntypedef int ceria__salt_{:08x}{:08x};\n", random(), random());
    }
}

cl::Program Compiler::create(const std::string& text) const {
    cl_int status = CL_SUCCESS;
    cl::Program program(context_, text + salt_, false, &status);
    check(status, "clCreateProgramWithSource");
    return program;
}

std::string Compiler::log_of(const cl::Program& program, const std::string& text) const {
    std::string log = LineMap(text).translate(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
    for (const Alias& alias : aliases_) boost::replace_all(log, alias.name + "/", alias.folder + "/");
    log.erase(log.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
    return log;
}

cl::Program Compiler::build_source() const {
    cl::Program program = create(source_.text);
    const cl_int status = clBuildProgram(program(), 1, &device_(), options_.c_str(), nullptr, nullptr);
    if (status == CL_SUCCESS) return program;
    if (status == CL_OUT_OF_HOST_MEMORY) throw_status(status, "clBuildProgram");
    throw BuildError(fmt::format("{} does not build for {}{} ({}):\n{}", source_.name,
                                 device_.getInfo<CL_DEVICE_NAME>(),
                                 source_.options.empty() ? "" : fmt::format(" with the options `{}`", source_.options),
                                 status_name(status), log_of(program, source_.text)));
}

std::optional<cl::Program> Compiler::try_build(const std::string& text) const {
    cl::Program program = create(text);
    // Warnings about generated code would help nobody, and under -Werror they would keep the kernel from fusing.
    const cl_int status = clBuildProgram(program(), 1, &device_(), (options_ + " -w").c_str(), nullptr, nullptr);
    if (status == CL_OUT_OF_HOST_MEMORY) throw_status(status, "clBuildProgram");
    if (status != CL_SUCCESS) return std::nullopt;
    return program;
}

} // namespace ceria::detail

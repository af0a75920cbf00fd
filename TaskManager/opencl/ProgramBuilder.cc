#include "opencl/ProgramBuilder.h"

#include "opencl/Compiler.h"
#include "opencl/KernelInfo.h"
#include "opencl/PackedTypes.h"
#include "opencl/ProgramCache.h"
#include "opencl/Quirks.h"
#include "program/BuiltInTypes.h"
#include "program/CastAlignment.h"
#include "program/ExtraArguments.h"
#include "program/HeldPointers.h"
#include "program/ProgramVariables.h"
#include "program/Rewriter.h"
#include "program/Tokens.h"
#include "program/TypeProbe.h"
#include "ptx/Part.h"
#include "support/Bytes.h"

#include <ceria/Error.h>

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace ceria::detail {
namespace {

constexpr const char* too_many_parameters = "its parameters leave no room under the device's limit for their offsets";
constexpr const char* hidden_header = "a macro or a condition hides the header that is compiled";
constexpr const char* stays_constant =
    "a `constant` parameter is cast or passed on as `constant`: make it `global const`";
constexpr const char* old_mesa = "it takes a value that may be a struct, and this version of Mesa would crash";
constexpr const char* unbuilt = "the source's fused form does not build, as when a helper has assembly or a vendor's "
                                "built-in, a macro calls a kernel, or a `constant` parameter is passed on";

/// Until the probe has run, any type of the source's own may be a struct.
bool may_take_struct(const Signature& kernel) {
    return std::ranges::any_of(kernel.parameters, [](const KernelParameter& parameter) {
        return parameter.space == AddressSpace::value && !built_in_type(parameter.type_name);
    });
}

/// OpenCL 2.0 allows variables at program scope. The original and the rewritten program would each have their own.
bool has_global_variables(const cl::Program& program, const cl::Device& device, const Tokens& tokens) {
    // Oclgrind 21.10 counts `constant` variables too, so ask only where the language has the others.
    const std::string options = program.getBuildInfo<CL_PROGRAM_BUILD_OPTIONS>(device);
    if (options.find("-cl-std=") == std::string::npos || options.find("-cl-std=CL1.") != std::string::npos)
        return false;
    // PoCL 3.1 always reports none.
    if (declares_program_variable(tokens)) return true;
    constexpr cl_program_build_info global_variable_total_size = 0x1185;
    std::size_t size = 0;
    return program.getBuildInfo(device, global_variable_total_size, &size) == CL_SUCCESS && size != 0;
}

/// A program as its source has it, and the text that it was built from.
struct Original {
    cl::Program program;
    std::string text;
};

/// Builds the source as written. Kernels that the driver renames get their names back, unless the source also calls
/// the built-in functions that have those names.
Original build_original(const Compiler& compiler, const KernelSource& source) {
    const cl::Program program = compiler.build_source();
    std::string text;
    for (const std::string& name : kernel_names(program)) {
        if (name.starts_with(pocl_rename_prefix)) text += "#undef " + name.substr(pocl_rename_prefix.size()) + "\n";
    }
    if (!text.empty()) {
        text += source.text;
        if (const auto restored = compiler.try_build(text)) return {*restored, text};
    }
    return {program, source.text};
}

/// One build from source: the text as written, which gives the signatures, then the rewritten text with the probe,
/// then the flat form. Further builds follow only when the second fails.
class SourceBuild {
public:
    SourceBuild(const cl::Context& context, const cl::Device& device, const KernelSource& source)
        : context_(context), device_(device), quirks_(quirks_of(device)), is_complete_(source.is_complete),
          options_(source.options), compiler_(context, device, source), original_(build_original(compiler_, source)),
          tokens_(original_.text), rewriter_(original_.text, tokens_, is_in_host_memory(device)) {}

    BuiltProgram run() && {
        built_.original = original_.program;
        for (const std::string& name : kernel_names(built_.original)) {
            built_.kernels.push_back(query_signature(built_.original, device_, name));
        }
        if (quirks_.misreads_packed_values) refuse_packed_values();
        const std::optional<cl::Program> rewritten = rewrite_and_probe();

        const bool has_variables = has_global_variables(built_.original, device_, tokens_);
        const std::uint32_t casts = is_complete_ ? cast_alignment(tokens_) : widest_alignment;
        const auto indexed = is_complete_ ? names_only_indexed(tokens_) : std::set<std::string_view>();
        for (Signature& kernel : built_.kernels) {
            for (KernelParameter& parameter : kernel.parameters)
                resolve(parameter, casts, indexed.contains(parameter.name));
            lay_out_row(kernel);
            if (kernel.why_not_fused.empty()) kernel.why_not_fused = rewritten ? verify(kernel, *rewritten) : unbuilt;
            kernel.row_alignment = std::min<std::uint32_t>(kernel.row_alignment, widest_alignment);
            kernel.shares_variables = has_variables;
            // A guess on the safe side, which PTX replaces where there is any.
            kernel.may_await_groups =
                !is_complete_ || contains(original_.text, "volatile") || contains(original_.text, "atom");
            if (std::ranges::any_of(kernel.parameters, &KernelParameter::is_attached))
                note_attachments(kernel, quirks_.has_ptx_binaries);
        }
        build_flat_form();
        if (quirks_.has_ptx_binaries) add_merge_parts();
        refuse_held_pointers(built_.kernels, tokens_);
        return std::move(built_);
    }

private:
    void refuse_packed_values() {
        const std::set<std::string_view> packed = packed_types(tokens_);
        for (Signature& kernel : built_.kernels) {
            for (KernelParameter& parameter : kernel.parameters) {
                const std::string_view type = parameter.type_name;
                if (parameter.space != AddressSpace::value || !packed.contains(type.substr(type.rfind(' ') + 1)))
                    continue;
                parameter.space = AddressSpace::unsupported;
                parameter.declaration += " /* this driver misreads a packed struct by value: pass a pointer */";
            }
        }
    }

    [[nodiscard]] bool fits_device(const Signature& kernel) const {
        return rewritten_parameter_bytes(kernel) <= device_.getInfo<CL_DEVICE_MAX_PARAMETER_SIZE>();
    }

    [[nodiscard]] std::string obstacle_in_source() const {
        if (!is_complete_) return "the source has an include that only the driver can follow";
        if (has_global_variables(built_.original, device_, tokens_))
            return "the source has `global` variables at program scope";
        return {};
    }

    /// Records, for each kernel that it leaves out, why that does not fuse.
    std::vector<Signature> kernels_to_rewrite() {
        std::vector<Signature> kernels;
        const std::string shared = obstacle_in_source();
        for (Signature& kernel : built_.kernels) {
            kernel.why_not_fused = shared.empty() ? rewriter_.obstacle(kernel) : shared;
            if (kernel.why_not_fused.empty() && !fits_device(kernel)) kernel.why_not_fused = too_many_parameters;
            if (quirks_.cannot_fuse_structs && may_take_struct(kernel)) kernel.why_not_fused = old_mesa;
            if (kernel.why_not_fused.empty()) kernels.push_back(kernel);
        }
        return kernels;
    }

    [[nodiscard]] std::vector<std::string> types_to_probe() const {
        std::set<std::string> names;
        for (const Signature& kernel : built_.kernels) {
            for (const KernelParameter& parameter : kernel.parameters) {
                const std::string& name = parameter.type_name;
                if (parameter.space != AddressSpace::unsupported && !parameter.is_attached() && can_spell(name) &&
                    !built_in_type(name)) {
                    names.insert(name);
                }
            }
        }
        return {names.begin(), names.end()};
    }

    /// Fills `types_`, and gives the program with the most kernels rewritten that builds.
    std::optional<cl::Program> rewrite_and_probe() {
        std::vector<Signature> kernels = kernels_to_rewrite();
        const std::vector<std::string> types = types_to_probe();
        if (kernels.empty()) {
            probe_apart(types);
            return std::nullopt;
        }
        const auto has_strand = [&](const Signature& kernel) { return rewriter_.may_be_stranded(kernel); };
        if (quirks_.runs_strands && std::ranges::any_of(kernels, has_strand)) {
            if (auto program = build_with_probe(rewriter_.rewrite_with_strands(kernels), types)) return program;
        }
        if (auto program = build_with_probe(rewriter_.rewrite(kernels, Launches::lone_and_layered), types))
            return program;

        const bool probe_was_at_fault = !probe_apart(types);
        if (probe_was_at_fault) {
            if (auto program = compiler_.try_build(rewriter_.rewrite(kernels, Launches::lone_and_layered)))
                return program;
        }
        // A pointer that was `constant` may share a helper with the source's own constant tables.
        const auto takes_constant = [](const Signature& kernel) { return takes(kernel, AddressSpace::constant); };
        if (std::erase_if(kernels, takes_constant) == 0 || kernels.empty()) return std::nullopt;
        auto program = compiler_.try_build(rewriter_.rewrite(kernels, Launches::lone_and_layered));
        for (Signature& kernel : built_.kernels) {
            if (program && kernel.why_not_fused.empty() && takes_constant(kernel))
                kernel.why_not_fused = stays_constant;
        }
        return program;
    }

    /// Probes in the source as written, and halves the types until the incomplete ones stand alone. Returns whether
    /// none was incomplete.
    bool probe_apart(std::span<const std::string> types) { // NOLINT(misc-no-recursion): the depth is logarithmic
        if (types.empty() || build_with_probe(original_.text, types)) return true;
        if (types.size() > 1) {
            probe_apart(types.first(types.size() / 2));
            probe_apart(types.subspan(types.size() / 2));
        }
        return false;
    }

    std::optional<cl::Program> build_with_probe(const std::string& text, std::span<const std::string> types) {
        if (types.empty()) return compiler_.try_build(text);
        const TypeProbe probe(types);
        auto program = compiler_.try_build(text + probe.text(tokens_));
        if (program) types_.merge(probe.read(run_probe(*program, probe.answer_count())));
        return program;
    }

    [[nodiscard]] std::vector<std::uint32_t> run_probe(const cl::Program& program, std::size_t count) const {
        std::vector<std::uint32_t> answers(count);
        const std::size_t bytes = std::span(answers).size_bytes();
        cl_int status = CL_SUCCESS;
        const cl::CommandQueue queue(context_, device_, 0, &status);
        check(status, "clCreateCommandQueue");
        const cl::Buffer buffer(context_, CL_MEM_WRITE_ONLY, bytes, nullptr, &status);
        check(status, "clCreateBuffer");
        cl::Kernel kernel(program, TypeProbe::kernel_name, &status);
        check(status, "clCreateKernel");
        check(kernel.setArg(0, buffer), "clSetKernelArg");
        check(queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1), cl::NDRange(1)),
              "clEnqueueNDRangeKernel");
        check(queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, answers.data()), "clEnqueueReadBuffer");
        return answers;
    }

    void resolve(KernelParameter& parameter, std::uint32_t casts, bool is_only_indexed) const {
        const auto probed = types_.find(parameter.type_name);
        if (probed != types_.end()) parameter.type = probed->second;
        const bool is_known = probed != types_.end() || built_in_type(parameter.type_name);
        if (parameter.space == AddressSpace::value) {
            if (!is_known) parameter.space = AddressSpace::unsupported;
        } else if (parameter.space != AddressSpace::unsupported && !parameter.is_attached()) {
            if (is_only_indexed && parameter.type.is_number) casts = 1;
            parameter.data_alignment = is_known ? std::max(parameter.type.alignment, casts) : widest_alignment;
        }
    }

    /// Marks the kernel as rewritten if the compiler saw the header that was edited, and the new form can be launched.
    /// Else returns why not.
    std::string verify(Signature& kernel, const cl::Program& program) {
        if (takes(kernel, AddressSpace::unsupported)) return "Ceria cannot pass one of its parameters";
        if (!fits_device(kernel)) return too_many_parameters;
        if (kernel.row_alignment > widest_alignment) return "a parameter is aligned to more than 128 bytes";
        kernel.max_rewritten_group_size = largest_group_in(program, kernel);
        if (kernel.max_rewritten_group_size == 0) return hidden_header;
        kernel.is_rewritten = true;
        if (const std::string strand = strand_name(kernel); std::ranges::count(kernel_names(program), strand) != 0)
            kernel.max_strand_group_size = query_signature(program, device_, strand).max_group_size;
        built_.rewritten = program;
        return {};
    }

    /// 0 unless the program has the kernel with the header that was edited.
    [[nodiscard]] std::size_t largest_group_in(const cl::Program& program, const Signature& kernel) const {
        if (std::ranges::count(kernel_names(program), kernel.name) == 0) return 0;
        const Signature actual = query_signature(program, device_, kernel.name);
        if (!std::ranges::equal(actual.parameters, rewritten_parameter_names(kernel), {}, &KernelParameter::name))
            return 0;
        const auto is_kept = [](const KernelParameter& before, const KernelParameter& after) {
            const AddressSpace space = before.is_buffer() ? AddressSpace::global : before.space;
            return after.space == space && after.type_name == before.type_name;
        };
        const bool are_kept =
            std::equal(kernel.parameters.begin(), kernel.parameters.end(), actual.parameters.begin(), is_kept);
        return are_kept ? actual.max_group_size : 0;
    }

    void build_flat_form() {
        std::vector<Signature> kernels = built_.kernels;
        std::erase_if(kernels, [](const Signature& kernel) { return !kernel.is_rewritten; });
        if (kernels.empty() || !rewriter_.may_be_flat()) return;
        const std::optional<cl::Program> program = compiler_.try_build(rewriter_.rewrite(kernels, Launches::flat));
        if (!program) return;
        built_.flat = *program;
        for (Signature& kernel : built_.kernels) {
            if (kernel.is_rewritten) kernel.max_flat_group_size = largest_group_in(*program, kernel);
            kernel.ignores_groups = rewriter_.ignores_groups(kernel);
        }
    }

    void add_merge_parts() {
        const std::vector<unsigned char> binary = binary_of(built_.original);
        const std::string ptx(binary.begin(), binary.end());
        try {
            const PtxModule module(std::string_view(ptx).substr(0, ptx.find("\n.metadata_section")));
            for (Signature& kernel : built_.kernels) {
                if (!kernel.has_attachments) add_merge_part(module, options_, kernel);
            }
        } catch (const BuildError& error) {
            for (Signature& kernel : built_.kernels) kernel.why_not_merged = error.what();
        }
    }

    const cl::Context& context_;
    const cl::Device& device_;
    Quirks quirks_;
    bool is_complete_;
    std::string_view options_;
    Compiler compiler_;
    Original original_;
    Tokens tokens_;
    Rewriter rewriter_;
    TypeTable types_;
    BuiltProgram built_;
};

} // namespace

BuiltProgram build_program(const cl::Context& context, const cl::Device& device, const KernelSource& source,
                           const std::filesystem::path& cache_dir) {
    if (cache_dir.empty() || !source.is_complete) return SourceBuild(context, device, source).run();

    const ProgramCache cache(context, device, source, cache_dir);
    if (auto cached = cache.load()) return std::move(*cached);
    BuiltProgram built = SourceBuild(context, device, source).run();
    cache.store(built);
    return built;
}

} // namespace ceria::detail

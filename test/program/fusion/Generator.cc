#include "program/fusion/Generator.h"

#include "Dice.h"

#include <fmt/format.h>

#include <array>
#include <string_view>
#include <utility>

namespace ceria::test {
namespace {

using detail::type_of;
using Use = Parameter::Use;

constexpr std::string_view common_text = R"(
typedef uint word;
typedef struct { uchar tag; uint weights[3]; ushort last; } Record;
struct Wide { uint first; ulong2 pair; };
typedef struct __attribute__((packed)) { uchar tag; uint weight; } Packed;
constant uint primes[4] = {2, 3, 5, 7};
#define CALL(function, d) function(d)
#define PASTED(what, d) get_##what(d)
#define DIMENSIONS get_work_dim()
uint stir(uint h, uint x) { return rotate(h ^ x, 13u) * 2654435761u + 1; }
uint stir_wide(uint h, ulong x) { return stir(stir(h, (uint)x), (uint)(x >> 32)); }
uint look_up(constant uint* table, uint i) { return table[i] + primes[i % 4]; }
uint dimensions(void) { return DIMENSIONS; }
uint along(uint d) { return get_global_id(d) - get_global_offset(d); }
uint place(void) { return (along(2) * get_global_size(1) + along(1)) * get_global_size(0) + along(0); }
uint place_in_group(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}
)";

/// The first three do not depend on the work-groups.
constexpr std::array<std::string_view, 7> work_item_functions{"global_id",  "global_size", "global_offset", "local_id",
                                                              "local_size", "group_id",    "num_groups"};

/// A host type that Ceria takes for a struct or a vector of that size.
template <std::size_t size>
struct Blob {
    std::array<unsigned char, size> bytes;
};

struct ValueType {
    std::string_view name;
    const detail::Type* host;
    std::string_view bits; ///< An expression of all that the value `{0}` holds.
};

const std::array<ValueType, 13> value_types{{
    {"char", &type_of<std::int8_t>, "{0}"},
    {"unsigned short", &type_of<std::uint16_t>, "{0}"},
    {"word", &type_of<std::uint32_t>, "{0}"},
    {"long", &type_of<std::int64_t>, "{0}"},
    {"float", &type_of<float>, "as_uint({0})"},
    {"uchar2", &type_of<Blob<2>>, "upsample({0}.x, {0}.y)"},
    {"uint3", &type_of<Blob<16>>, "upsample({0}.x, stir({0}.y, {0}.z))"},
    {"float4", &type_of<Blob<16>>, "as_ulong({0}.lo) + 3 * as_ulong({0}.hi)"},
    {"ushort16", &type_of<Blob<32>>, "as_ulong({0}.s0123) + 3 * as_ulong({0}.scdef)"},
    {"ulong16", &type_of<Blob<128>>, "{0}.s0 + 3 * {0}.s7 + 5 * {0}.sf"},
    {"Record", &type_of<Blob<20>>, "upsample({0}.weights[i % 3], stir({0}.tag, {0}.last))"},
    {"struct Wide", &type_of<Blob<32>>, "{0}.first + 3 * {0}.pair.x + 5 * {0}.pair.y"},
    {"Packed", &type_of<Blob<5>>, "stir({0}.tag, {0}.weight)"},
}};

/// Writes one kernel. Each work item stirs all that it can see into `h`, and writes that at its own place `i`.
/// A `~` stands for any blank or comment.
class KernelWriter {
public:
    KernelWriter(Dice& dice, std::size_t number) : dice_(dice), has_groups_(number % 4 != 3) {
        kernel_.name = fmt::format("shape{}", number);
        choose_range(std::array{1, 2, 1, 2, 3, 2}.at(number % 6));
    }

    GeneratedKernel write() && {
        const std::size_t count = 2 + dice_.below(most_parameters - 1);
        const std::size_t sure_output = dice_.below(count);
        for (std::size_t i = 0; i < count; ++i) add_parameter(fmt::format("p{}", i), i == sure_output);
        ask_work_item_functions();
        if (has_groups_ && dice_.one_in(2)) {
            variables_ += fmt::format("local uint own[{}];\n", items_of(kernel_.local));
            exchange_through("own");
        }
        const std::string text = header() + body();
        for (const char c : text) kernel_.text += c == '~' ? gap() : std::string_view(&c, 1);
        return std::move(kernel_);
    }

private:
    static std::size_t items_of(const Extent& range) { return range.sizes[0] * range.sizes[1] * range.sizes[2]; }

    std::string_view gap() {
        if (!dice_.one_in(3)) return " ";
        return dice_.pick({"\n", "\t", "\r\n  ", " \\\n", "/**/", " /* ) { \" */ ", " // kernel void shape0(, é\n"});
    }

    void choose_range(int dimensions) {
        kernel_.global.dimensions = static_cast<std::uint8_t>(dimensions);
        if (has_groups_) kernel_.local.dimensions = kernel_.global.dimensions;
        for (int d = 0; d < dimensions; ++d) {
            const std::size_t local = dimensions == 1 ? dice_.pick({1, 7, 16, 64}) : 1 + dice_.below(4);
            kernel_.global.sizes.at(d) = local * (2 + dice_.below(3));
            if (has_groups_) kernel_.local.sizes.at(d) = local;
        }
        kernel_.states_local = has_groups_ && dice_.one_in(3);
    }

    void stir(std::string_view bits) { reads_ += fmt::format("h = stir_wide(h,~{});\n", bits); }

    void ask_work_item_functions() {
        // Pasting could make any name, so a kernel that does it keeps its work-groups.
        const char* const pasted = has_groups_ ? "PASTED({0}, {1})" : "get_{0}({1})";
        stir(dice_.pick({"get_work_dim~()", "DIMENSIONS", "dimensions()"}));
        for (std::size_t f = 0; f < (has_groups_ ? work_item_functions.size() : 3); ++f) {
            for (const std::string_view d : {"0", "1", "2", "h % 3"}) {
                const auto form = dice_.pick({"get_{0}~({1})", "CALL(get_{0},~{1})", pasted, "helper_{0}({1})",
                                              "outer_{0}({1})", "ALIAS_{0}({1})"});
                stir(fmt::format(fmt::runtime(form), work_item_functions[f], d));
            }
        }
        stir("__LINE__");
    }

    void exchange_through(std::string_view scratch) {
        exchanges_ +=
            fmt::format("for (uint round = 1; round <= {2}; ++round) {{\n"
                        "{0}[place_in_group()] = h; barrier(CLK_LOCAL_MEM_FENCE);\n"
                        "h = stir(h, {0}[(place_in_group() + round) % {1}]); barrier(CLK_LOCAL_MEM_FENCE);\n}}\n",
                        scratch, items_of(kernel_.local), 1 + dice_.below(2));
    }

    void add_parameter(const std::string& name, bool must_write) {
        const Use use = must_write ? dice_.pick({Use::inout, Use::overwrite})
                                   : dice_.pick({Use::value, Use::value, Use::value, Use::value, Use::in, Use::in,
                                                 Use::in, Use::inout, has_groups_ ? Use::local : Use::value,
                                                 dice_.pick({Use::sum, Use::maximum, Use::exclusive_or})});
        Parameter& parameter = kernel_.parameters.emplace_back(Parameter{use});
        std::string declaration;
        if (use == Use::value) {
            declaration = add_value(parameter, name);
        } else if (use == Use::local) {
            parameter.cols = items_of(kernel_.local);
            exchange_through(name);
            declaration = fmt::format("{}~uint*~{}", dice_.pick({"local", "__local"}), name);
        } else if (parameter.is_reduction()) {
            parameter.cols = 1 + dice_.below(5);
            const char* const operation = use == Use::sum ? "add" : use == Use::maximum ? "max" : "xor";
            writes_ += fmt::format("atomic_{}({} + i % {}, h);\n", operation, name, parameter.cols);
            declaration = fmt::format("{}~uint~*{}", dice_.pick({"global", "volatile~__global"}), name);
        } else {
            declaration = add_range(parameter, name);
        }
        if (dice_.one_in(8))
            declaration = fmt::format("\n#ifdef NEVER\nint {}\n#else\n{}\n#endif\n", name, declaration);
        declarations_.push_back(declaration);
    }

    std::string add_value(Parameter& parameter, const std::string& name) {
        const ValueType& type = dice_.among(value_types);
        parameter.type = type.host;
        const std::string bits = fmt::format(fmt::runtime(type.bits), name);
        const bool is_changed = type.host->is_number && type.name != "float" && dice_.one_in(2);
        // Whole tasks of one launch then leave before the barriers, and others do not.
        if (type.host->is_number && dice_.one_in(2)) exits_ += fmt::format("if (({}) % 4 == 0) return;\n", bits);
        if (is_changed) reads_ += fmt::format("{} ^= i % 100;\n", name);
        stir(bits);
        return fmt::format("{}{}~{}", !is_changed && dice_.one_in(3) ? "const~" : "", type.name, name);
    }

    std::string add_range(Parameter& parameter, const std::string& name) {
        const std::size_t items = items_of(kernel_.global);
        const std::size_t width = dice_.pick({1, 1, 1, 2, 4});
        parameter.rows = dice_.one_in(5) ? kernel_.global.sizes[0] : 1;
        parameter.cols = width * items / parameter.rows;
        const std::string element =
            width == 1 ? dice_.pick({"uint", "word", "unsigned~int"}) : fmt::format("uint{}", width);
        const std::string_view lanes = width == 1 ? "{}" : width == 2 ? "as_ulong({})" : "as_ulong({}.xw)";
        const auto stir_element = [&](const std::string& index) {
            stir(fmt::format(fmt::runtime(lanes), fmt::format("{}[{}]", name, index)));
        };

        std::string_view space = dice_.pick({"global", "__global"});
        if (parameter.use == Use::in) {
            space = dice_.pick({"global~const", "const~__global", "constant", "__constant"});
            stir_element(fmt::format("h % {}", items));
            if (width == 1 && space.ends_with("constant")) stir(fmt::format("look_up({}, i)", name));
        } else {
            if (parameter.use == Use::inout) stir_element("i");
            if (parameter.use == Use::overwrite) promises_ += fmt::format("{}[i] = i;\n", name);
            writes_ += fmt::format(dice_.one_in(2) ? fmt::runtime("{0}[i] = h; h = stir(h, 1);\n")
                                                   : fmt::runtime("if ({0}) *({0} + i) += h;\n"),
                                   name);
        }
        const auto form = dice_.pick({"{}~{}*~{}", "{}~{}~*~restrict~{}", "{}~{}*const~{}", "{}~{}~{}[]"});
        return fmt::format(fmt::runtime(form), space, element, name);
    }

    std::string header() {
        std::string attribute = dice_.pick(
            {"", "", "__attribute__((vec_type_hint(uint4)))", "__attribute__((work_group_size_hint(4,~1,~1)))"});
        if (kernel_.states_local) {
            attribute = fmt::format("__attribute__~((reqd_work_group_size({})))", fmt::join(kernel_.local.sizes, ",~"));
        }
        const auto form = dice_.pick({"kernel~{0}~void~{1}~(~{2}~)", "{0}~__kernel~void~{1}({2})",
                                      "kernel~void~{1}({2})~{0}", "kernel~void~{1}({2});\n{0}~kernel~void~{1}(~{2})"});
        return fmt::format(fmt::runtime(form), attribute, kernel_.name, fmt::join(declarations_, "~,~"));
    }

    std::string body() {
        const char* const opening =
            dice_.pick({"~{", "~{~", "{\n#pragma OPENCL FP_CONTRACT OFF\n",
                        "{\n#pragma OPENCL FP_CONTRACT ON // why\n#ifdef NEVER\nreturn;\n#endif\n"});
        const char* const late_exit = dice_.pick({"", "if (h % 5 == 0) return;\n", "if (i % 3 == 1) { return; }\n"});
        return fmt::format("{}{}const uint i = place(); uint h = {}u;\n{}{}{}{}{}{}~}}\n", opening, variables_,
                           dice_.word(), promises_, exits_, reads_, exchanges_, late_exit, writes_);
    }

    Dice& dice_;
    bool has_groups_;
    GeneratedKernel kernel_;
    std::vector<std::string> declarations_;
    // The parts of the body, in order.
    std::string variables_;
    std::string promises_;
    std::string exits_;
    std::string reads_;
    std::string exchanges_;
    std::string writes_;
};

} // namespace

GeneratedProgram generate_program(std::uint64_t seed, std::size_t kernels) {
    Dice dice(seed);
    GeneratedProgram program{std::string(common_text), {}};
    for (const std::string_view function : work_item_functions) {
        program.text += fmt::format("size_t helper_{0}(uint d) {{ return get_{0}(d); }}\n"
                                    "#define ALIAS_{0} get_{0}\n"
                                    "static inline size_t outer_{0}(uint d) {{ return helper_{0}(d); }}\n",
                                    function);
    }
    for (std::size_t number = 0; number < kernels; ++number) {
        program.text += program.kernels.emplace_back(KernelWriter(dice, number).write()).text;
    }
    return program;
}

} // namespace ceria::test

#include "program/Prelude.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace ceria::detail {
namespace {

constexpr std::string_view common_text = R"(
typedef uchar ceria__byte;
typedef ulong ceria__offset;
#define ceria__align(at, alignment) (((at) + (alignment) - 1) / (alignment) * (alignment))
)";

// A layered work-group is one deep, so the local ids and sizes are right as they are.
constexpr std::string_view layered_functions = R"(
int ceria__is_fused(void) { return get_global_offset(2) - 1 < 2; }
size_t ceria__task(void) { return get_group_id(2); }
int ceria__hides(uint d) { return d == 2 && ceria__is_fused(); }
size_t ceria__mark(uint d) { return d == 2 ? min((ulong)get_global_offset(2), (ulong)2) : 0; }
uint ceria__get_work_dim(void) { return ceria__is_fused() ? (uint)get_global_offset(2) : get_work_dim(); }
size_t ceria__get_global_id(uint d) { return ceria__hides(d) ? 0 : get_global_id(d) - ceria__mark(d); }
size_t ceria__get_global_size(uint d) { return ceria__hides(d) ? 1 : get_global_size(d); }
size_t ceria__get_global_offset(uint d) { return get_global_offset(d) - ceria__mark(d); }
size_t ceria__get_group_id(uint d) { return ceria__hides(d) ? 0 : get_group_id(d); }
size_t ceria__get_num_groups(uint d) { return ceria__hides(d) ? 1 : get_num_groups(d); }
size_t ceria__index(uint d) { return ceria__get_global_id(d) - ceria__get_global_offset(d); }
size_t ceria__get_global_linear_id(void) {
    return (ceria__index(2) * get_global_size(1) + ceria__index(1)) * get_global_size(0) + ceria__index(0);
}
)";

// These read the table of `gpu/FlatTable.h`. The work-groups are the task's own, or else the kernel does not ask about
// them, so here too the local ids and sizes are right.
constexpr std::string_view flat_functions = R"(
typedef uint ceria__word;
typedef struct { uint begin[3]; uint end[3]; uint dimensions; uint unused; } ceria__range;
#define ceria__place __global const ceria__range* ceria__shape, ceria__word ceria__group
int ceria__is_fused(void) { return get_work_dim() == 3; }
uint ceria__entry(__global const uchar* table, uint field) {
    return ((__global const uint*)table)[2 * get_group_id(0) + field];
}
uint ceria__work_dim(__global const ceria__range* shape) { return shape->dimensions; }
size_t ceria__size(__global const ceria__range* shape, uint d) { return d < 3 ? shape->end[d] - shape->begin[d] : 1; }
size_t ceria__start(__global const ceria__range* shape, uint d) { return d < 3 ? shape->begin[d] : 0; }
size_t ceria__groups(__global const ceria__range* shape, uint d) {
    return d < 3 ? (uint)ceria__size(shape, d) / (uint)get_local_size(d) : 1;
}
size_t ceria__group_id(uint group, uint d) { return d < 3 ? (group >> (10 * d)) & 1023 : 0; }
size_t ceria__index(uint group, uint d) {
    return d < 3 ? ceria__group_id(group, d) * get_local_size(d) + get_local_id(d) : 0;
}
size_t ceria__id(ceria__place, uint d) { return ceria__start(ceria__shape, d) + ceria__index(ceria__group, d); }
size_t ceria__linear_id(__global const ceria__range* shape, uint group) {
    const size_t row = ceria__index(group, 2) * ceria__size(shape, 1) + ceria__index(group, 1);
    return row * ceria__size(shape, 0) + ceria__index(group, 0);
}
int ceria__is_past(ceria__place, uint d) { return ceria__id(ceria__shape, ceria__group, d) >= ceria__shape->end[d]; }
int ceria__is_spare(ceria__place) {
    return ceria__is_past(ceria__shape, ceria__group, 0) | ceria__is_past(ceria__shape, ceria__group, 1) |
           ceria__is_past(ceria__shape, ceria__group, 2);
}
#define ceria__get_work_dim() ceria__work_dim(ceria__shape)
#define ceria__get_global_id(d) ceria__id(ceria__shape, ceria__group, d)
#define ceria__get_global_size(d) ceria__size(ceria__shape, d)
#define ceria__get_global_offset(d) ceria__start(ceria__shape, d)
#define ceria__get_group_id(d) ceria__group_id(ceria__group, d)
#define ceria__get_num_groups(d) ceria__groups(ceria__shape, d)
#define ceria__get_global_linear_id() ceria__linear_id(ceria__shape, ceria__group)
)";

// Pointer arithmetic keeps what `restrict` tells the compiler, but it also lets the compiler test the base for null in
// place of the sum. Where a null base stands for the host's memory, `if (x)` would then be false for every buffer.
constexpr std::string_view pointer_sum = "#define ceria__add(base, offset) ((__global ceria__byte*)base + offset)\n";
constexpr std::string_view integer_sum =
    "typedef size_t ceria__address;\n"
    "#define ceria__add(base, offset) ((__global ceria__byte*)((ceria__address)base + offset))\n";

constexpr std::array<std::string_view, 7> replaced_functions{"get_work_dim",        "get_global_id", "get_global_size",
                                                             "get_global_offset",   "get_group_id",  "get_num_groups",
                                                             "get_global_linear_id"};

} // namespace

std::string prelude_for(const Tokens& source, Launches launches, bool shares_memory) {
    std::string text =
        fmt::format("{}{}{}", common_text, launches == Launches::flat ? flat_functions : layered_functions,
                    shares_memory ? integer_sum : pointer_sum);
    for (const std::string_view name : replaced_functions)
        text += fmt::format("#undef {0}\n#define {0} ceria__{0}\n", name);
    // Only the compiler knows whether a back door is in use: portable headers hold assembly for other targets.
    std::set<std::string_view> seen;
    for (const Token& token : source) {
        if (token.kind == Token::Kind::word && is_back_door(token.text) && seen.insert(token.text).second)
            text += fmt::format("#undef {0}\n#define {0} @\n", token.text);
    }
    return text;
}

std::string_view opening_statements(Launches launches) {
    if (launches == Launches::lone_and_layered) {
        return "const int ceria__fused = ceria__is_fused(); __global const ceria__byte* ceria__row ="
               " ceria__table + ceria__first_row + ceria__task() * ceria__row_size;";
    }
    // The test always holds. Without it the compiler moves the row's loads under the kernel's own conditions, where
    // they keep PoCL from vectorising.
    return "const int ceria__fused = ceria__is_fused();"
           " __global const ceria__byte* ceria__first = ceria__table + ceria__first_row;"
           " __global const ceria__range* ceria__shape ="
           " (__global const ceria__range*)(ceria__first + ceria__entry(ceria__first, 0));"
           " const ceria__word ceria__group = ceria__entry(ceria__first, 1);"
           " __global const ceria__byte* ceria__row = (__global const ceria__byte*)(ceria__shape + 1);";
}

bool is_replaced(std::string_view word) {
    return std::ranges::count(replaced_functions, word) != 0;
}

bool is_back_door(std::string_view word) {
    constexpr std::array<std::string_view, 3> names{"asm", "__asm", "__asm__"};
    constexpr std::array<std::string_view, 15> prefixes{
        "enqueue_kernel", "__nvvm_",        "__builtin_ptx_", "__builtin_amdgcn_", "__builtin_r600_",
        "__builtin_IB_",  "__ockl_get_",    "__spirv_",       "__builtin_spirv_",  "_Z1",
        "_group_id_",     "_global_offset", "_num_groups_",   "_work_dim",         "__mux_get_"};
    return std::ranges::count(names, word) != 0 ||
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

bool shows_groups(std::string_view word) {
    // A required size is in the signature, and a hint changes nothing.
    if (word == "reqd_work_group_size" || word == "work_group_size_hint") return false;
    constexpr std::array<std::string_view, 7> parts{"_group",    "get_local", "_local_size", "barrier",
                                                    "__builtin", "__ockl",    "__local"};
    return word == "local" || is_back_door(word) ||
           std::ranges::any_of(parts, [&](std::string_view part) { return word.find(part) != std::string_view::npos; });
}

} // namespace ceria::detail

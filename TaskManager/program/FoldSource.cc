#include "program/FoldSource.h"

#include <fmt/core.h>

namespace ceria::detail {

namespace {

const char* element_type_of(Scalar scalar) {
    switch (scalar) {
    case Scalar::i8: return "char";
    case Scalar::u8: return "uchar";
    case Scalar::i16: return "short";
    case Scalar::u16: return "ushort";
    case Scalar::i32: return "int";
    case Scalar::u32: return "uint";
    case Scalar::i64: return "long";
    case Scalar::u64: return "ulong";
    case Scalar::f32: return "float";
    default: return "double";
    }
}

} // namespace

std::string fold_name(Fold fold, Scalar scalar) {
    const char* const operation = fold == Fold::sum ? "sum" : fold == Fold::min ? "min" : "max";
    return fmt::format("fold_{}_{}", operation, element_type_of(scalar));
}

std::string fold_source(Fold fold, Scalar scalar, Api api) {
    // Comparisons and not `fmin`, which treats a NaN otherwise than `std::ranges::min` does.
    const char* const step = fold == Fold::sum   ? "old + next"
                             : fold == Fold::min ? "next < old ? next : old"
                                                 : "old < next ? next : old";
    return fmt::format(R"({3}{4}
KERNEL void {0}(GLOBAL {1}* target, GLOBAL const {1}* copies, uint stride, uint count, uint elements) {{
    const size_t i = ITEM;
    if (i >= elements) return;
    {1} old = target[i];
    #pragma unroll 16
    for (uint copy = 0; copy < count; ++copy) {{
        const {1} next = copies[(size_t)copy * stride + i];
        old = {2};
    }}
    target[i] = old;
}})",
                       fold_name(fold, scalar), element_type_of(scalar), step, facts_of(api).preamble,
                       scalar == Scalar::f64 ? facts_of(api).enable_doubles : "");
}

} // namespace ceria::detail

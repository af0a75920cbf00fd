#include "program/OwnSources.h"

#include "program/CopySource.h"
#include "program/FillSource.h"
#include "program/FoldSource.h"
#include "program/PackSource.h"

#include <fmt/core.h>

namespace ceria::detail {

KernelSource read_own_source(std::string_view text, Api api) {
    return read_kernel_text(text, fmt::format("-x {}", facts_of(api).language), {});
}

std::vector<KernelSource> own_sources(Api api) {
    using enum Scalar;
    std::vector<KernelSource> sources;
    const auto add = [&](const std::string& text) { sources.push_back(read_own_source(text, api)); };
    add(pack_source(api));
    add(fill_source(api));
    for (const char* word : {"uchar", "ushort", "uint", "ulong"}) {
        add(copy_source(word, api));
        add(box_copy_source(word, api));
    }
    for (const Fold fold : {Fold::sum, Fold::min, Fold::max}) {
        for (const Scalar scalar : {i8, u8, i16, u16, i32, u32, i64, u64, f32, f64})
            add(fold_source(fold, scalar, api));
    }
    return sources;
}

} // namespace ceria::detail

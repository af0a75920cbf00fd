#pragma once

#include "program/BuildInputs.h"
#include "program/KernelSource.h"
#include "program/Signature.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Part of every cache key. Raise it with any change to what a build gives for the same source: the rewritten text,
/// the choice of kernels to rewrite, or the contents of a signature.
inline constexpr int stored_program_version = 16;

/// A build as the disk cache keeps it. The signatures are kept too, since a binary need not have argument info.
struct StoredProgram {
    std::vector<unsigned char> original = {};
    std::vector<unsigned char> rewritten = {}; ///< Empty if no kernel is rewritten.
    std::vector<unsigned char> flat = {};      ///< Empty if none has a flat form.
    std::vector<Signature> kernels = {};
    BuildInputs inputs = {};
};

/// All that a build depends on, but for its `inputs`. `target` is whatever tells one device and driver from another.
std::string program_key(const KernelSource& source, const std::vector<std::string>& target);

std::string encode(const StoredProgram& program);

/// Nothing if the bytes are not from `encode`, or if one of the inputs has changed since.
std::optional<StoredProgram> decode_program(std::string_view bytes);

} // namespace ceria::detail

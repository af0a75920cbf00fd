#pragma once

#include "program/BuildInputs.h"
#include "program/KernelSource.h"
#include "program/ScratchFolder.h"

#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Runs the toolkit's own compiler, for a source that NVRTC cannot take. It is the one that `CUDACXX` names, or else
/// that of NVRTC's toolkit.
///
/// All throw `BuildError` for what nvcc turns down, and `std::system_error` if it cannot be run at all.
class Nvcc {
public:
    /// The source gives the options and the include folders, and must outlive this.
    Nvcc(const KernelSource& source, int architecture);

    /// The system's headers that the source reads, and all that decides which those are.
    [[nodiscard]] BuildInputs inputs() const;
    [[nodiscard]] std::string ptx_of(std::string_view text) const;

private:
    struct Output {
        std::string result;
        std::string log;
    };

    [[nodiscard]] Output run(std::string_view text, const std::vector<std::string>& step) const;

    const KernelSource& source_;
    ScratchFolder folder_;
    std::vector<std::string> command_;
};

} // namespace ceria::detail

#pragma once

// The table of back ends. `api/MachineBackend.cc` has the one column that needs their drivers: finding the devices.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ceria::detail {

/// A back end: the language of a kernel, and the interface that runs it. It is the index of its row in `api_table`.
enum class Api : std::uint8_t { opencl, cuda };

/// What the rest of the library must know of a back end.
struct ApiFacts {
    std::string_view name;    ///< As `DeviceInfo::backend`, the devices setting and a native function's queue spell it.
    std::string_view article; ///< "a" or "an", before the name in a message.
    std::string_view extension; ///< Of its kernel files.
    std::string_view language;  ///< The word after `-x` in a kernel's options.
    /// Whether this word in a source marks a kernel. `is_qualifier` is whether `void` or a directive's end follows it.
    bool (*marks_kernel)(std::string_view word, bool is_qualifier);
    bool is_cpp;    ///< Its kernels may be templates, and its compiler has headers of its own.
    int preference; ///< On a card that has several of a command's back ends, the highest runs it.
    /// Defines `KERNEL`, `GLOBAL`, `ITEM` and OpenCL's names of the integers, for the kernels that fold and copy.
    std::string_view preamble;
    std::string_view enable_doubles; ///< Follows that preamble where the kernel uses `double`.
};

/// A file or a text that shows no back end is the first row's. A text that shows several is the earliest's.
inline constexpr std::array api_table{
    ApiFacts{
        .name = "OpenCL",
        .article = "an",
        .extension = ".cl",
        .language = "cl",
        .marks_kernel = [](std::string_view word,
                           bool is_qualifier) { return word == "__kernel" || (word == "kernel" && is_qualifier); },
        .is_cpp = false,
        .preference = 0,
        .preamble = "#define KERNEL kernel\n#define GLOBAL global\n#define ITEM get_global_id(0)\n",
        .enable_doubles = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    },
    ApiFacts{
        .name = "CUDA",
        .article = "a",
        .extension = ".cu",
        .language = "cuda",
        .marks_kernel = [](std::string_view word, bool /*is_qualifier*/) { return word == "__global__"; },
        .is_cpp = true,
        .preference = 1, // It launches and replays faster.
        .preamble = "#define KERNEL __global__\n#define GLOBAL\n"
                    "#define ITEM ((size_t)blockIdx.x * blockDim.x + threadIdx.x)\n"
                    "typedef unsigned char uchar; typedef unsigned short ushort;\n"
                    "typedef unsigned uint; typedef unsigned long ulong;\n#define char signed char\n",
        .enable_doubles = "",
    },
};

inline constexpr auto all_apis = [] {
    std::array<Api, api_table.size()> apis{};
    for (std::size_t row = 0; row < apis.size(); ++row) apis[row] = static_cast<Api>(row);
    return apis;
}();

constexpr const ApiFacts& facts_of(Api api) {
    return api_table[static_cast<std::size_t>(api)];
}

constexpr std::string_view name_of(Api api) {
    return facts_of(api).name;
}

constexpr bool is_preferred(Api api, Api to_other) {
    return facts_of(api).preference > facts_of(to_other).preference;
}

/// The first back end for which `test(api)` holds, or the table's first if there is none.
template <class Test>
constexpr Api first_api(Test test) {
    for (const Api api : all_apis) {
        if (test(api)) return api;
    }
    return all_apis.front();
}

constexpr Api api_named(std::string_view name) {
    return first_api([&](Api api) { return name_of(api) == name; });
}

/// A value for each back end.
template <class T>
class ByApi {
public:
    T& operator[](Api api) { return values_[static_cast<std::size_t>(api)]; }
    const T& operator[](Api api) const { return values_[static_cast<std::size_t>(api)]; }

private:
    std::array<T, all_apis.size()> values_{};
};

} // namespace ceria::detail

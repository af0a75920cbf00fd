#pragma once

#include <ceria/detail/Type.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace ceria::detail {

struct CudaNumber {
    std::string_view name;   ///< As the demangler spells it.
    std::string_view vector; ///< What its vector types are called, without their width. Empty if it has none.
    Scalar scalar;
    std::uint32_t size;
};

inline constexpr std::array cuda_numbers{CudaNumber{"bool", "", Scalar::boolean, 1},
                                         CudaNumber{"char", "", scalar_of<char>(), 1},
                                         CudaNumber{"signed char", "char", Scalar::i8, 1},
                                         CudaNumber{"unsigned char", "uchar", Scalar::u8, 1},
                                         CudaNumber{"short", "short", Scalar::i16, 2},
                                         CudaNumber{"unsigned short", "ushort", Scalar::u16, 2},
                                         CudaNumber{"int", "int", Scalar::i32, 4},
                                         CudaNumber{"unsigned int", "uint", Scalar::u32, 4},
                                         CudaNumber{"long", "long", Scalar::i64, 8},
                                         CudaNumber{"unsigned long", "ulong", Scalar::u64, 8},
                                         CudaNumber{"long long", "longlong", Scalar::i64, 8},
                                         CudaNumber{"unsigned long long", "ulonglong", Scalar::u64, 8},
                                         CudaNumber{"__half", "", Scalar::f16, 2},
                                         CudaNumber{"float", "float", Scalar::f32, 4},
                                         CudaNumber{"double", "double", Scalar::f64, 8}};

} // namespace ceria::detail

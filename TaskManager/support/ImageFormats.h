#pragma once

#include <ceria/ImageFormat.h>

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace ceria::detail {

struct ChannelFacts {
    std::string_view name;
    std::size_t count;
};

struct ScalarFacts {
    std::string_view name;
    std::size_t bytes;
    bool is_read_as_float;
};

// In the order of their enumerators.
inline constexpr auto channel_table = std::to_array<ChannelFacts>(
    {{"r", 1}, {"rg", 2}, {"rgba", 4}, {"bgra", 4}, {"a", 1}, {"intensity", 1}, {"luminance", 1}});
inline constexpr auto scalar_table = std::to_array<ScalarFacts>({{"unorm8", 1, true},
                                                                 {"snorm8", 1, true},
                                                                 {"unorm16", 2, true},
                                                                 {"snorm16", 2, true},
                                                                 {"u8", 1, false},
                                                                 {"i8", 1, false},
                                                                 {"u16", 2, false},
                                                                 {"i16", 2, false},
                                                                 {"u32", 4, false},
                                                                 {"i32", 4, false},
                                                                 {"f16", 2, true},
                                                                 {"f32", 4, true}});
inline constexpr std::size_t format_count = channel_table.size() * scalar_table.size();

constexpr const ChannelFacts& facts_of(ImageChannels channels) {
    return channel_table[static_cast<std::size_t>(channels)];
}
constexpr const ScalarFacts& facts_of(ImageScalar scalar) {
    return scalar_table[static_cast<std::size_t>(scalar)];
}

/// Formats are numbered from 0 up to `format_count`, by channels and then by scalar.
constexpr std::size_t number_of(ImageFormat format) {
    return static_cast<std::size_t>(format.channels) * scalar_table.size() + static_cast<std::size_t>(format.scalar);
}
constexpr ImageFormat format_numbered(std::size_t number) {
    return {static_cast<ImageChannels>(number / scalar_table.size()),
            static_cast<ImageScalar>(number % scalar_table.size())};
}

constexpr std::size_t pixel_bytes(ImageFormat format) {
    return facts_of(format.channels).count * facts_of(format.scalar).bytes;
}

/// Such as `rgba unorm8`.
inline std::string format_text(ImageFormat format) {
    return std::string(facts_of(format.channels).name).append(" ").append(facts_of(format.scalar).name);
}

} // namespace ceria::detail

#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace fft_filter {

/// One image to filter.
struct Order {
    std::filesystem::path input; ///< Empty for the built-in chart.
    std::filesystem::path output;
};

/// The images that `input` names, each with a place for its result, whose folder is made if need be. Either path may be
/// empty; a default name for the output ends in `suffix`. Throws if there is no image, or a result would replace an
/// input or another result.
std::vector<Order> make_orders(const std::filesystem::path& input, const std::filesystem::path& output,
                               std::string_view suffix);

} // namespace fft_filter

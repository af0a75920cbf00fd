#pragma once

#include <string>

namespace fft_filter {

/// The built-in input, as a PNG file: three discs with sharp edges, above stripes that grow finer from left to right.
std::string chart_file();

} // namespace fft_filter

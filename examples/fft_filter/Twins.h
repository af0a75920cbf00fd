#pragma once

#include "Tiling.h"

#include <ceria/Block.h>

#include <cstdint>
#include <span>

/// The CPU twins of the kernels in fft_filter.cl. They keep the spectra in the same layout, so a chain may change
/// workers at any step.
namespace fft_filter {

struct Complex {
    float re, im;
};

void forward_rows(const ceria::Block& block, const Piece& piece, std::span<const Complex> turns,
                  std::span<const std::uint8_t> source, std::span<Complex> spectra);
void filter_columns(const ceria::Block& block, const Piece& piece, std::span<const Complex> turns,
                    std::span<const float> gains, std::span<Complex> spectra);
void inverse_rows(const ceria::Block& block, const Piece& piece, std::span<const Complex> turns,
                  std::span<const Complex> spectra, std::span<const std::uint8_t> source,
                  std::span<std::uint8_t> result);

} // namespace fft_filter

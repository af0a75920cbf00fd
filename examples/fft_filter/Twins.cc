#include "Twins.h"

#include <algorithm>
#include <array>
#include <vector>

namespace fft_filter {
namespace {

/// Lines are transformed this many at a time, so that every butterfly is vector code.
constexpr int lanes = 16;

/// The points at one position of those lines.
struct Points {
    std::array<float, lanes> re, im;

    void set(int lane, Complex value) {
        re[lane] = value.re;
        im[lane] = value.im;
    }
    [[nodiscard]] Complex get(int lane) const { return {re[lane], im[lane]}; }
};

using Lines = std::vector<Points>;

template <class Butterfly>
void run_level(Lines& lines, std::size_t distance, std::span<const Complex> turns, const Butterfly& butterfly) {
    for (std::size_t run = 0; run < lines.size(); run += 2 * distance) {
        for (std::size_t i = 0; i < distance; ++i) {
            const Complex turn = turns[distance + i];
            Points& a = lines[run + i];
            Points& b = lines[run + i + distance];
            for (int lane = 0; lane < lanes; ++lane) butterfly(a.re[lane], a.im[lane], b.re[lane], b.im[lane], turn);
        }
    }
}

void forward(Lines& lines, std::span<const Complex> turns) {
    for (std::size_t distance = lines.size() / 2; distance > 0; distance /= 2) {
        run_level(lines, distance, turns, [](float& a_re, float& a_im, float& b_re, float& b_im, Complex turn) {
            const Complex d{a_re - b_re, a_im - b_im};
            a_re += b_re;
            a_im += b_im;
            b_re = d.re * turn.re - d.im * turn.im;
            b_im = d.im * turn.re + d.re * turn.im;
        });
    }
}

void inverse(Lines& lines, std::span<const Complex> turns) {
    for (std::size_t distance = 1; distance < lines.size(); distance *= 2) {
        run_level(lines, distance, turns, [](float& a_re, float& a_im, float& b_re, float& b_im, Complex turn) {
            const Complex turned{b_re * turn.re + b_im * turn.im, b_im * turn.re - b_re * turn.im};
            b_re = a_re - turned.re;
            b_im = a_im - turned.im;
            a_re += turned.re;
            a_im += turned.im;
        });
    }
}

/// Calls `visit(lines, plane, first)` for each `lanes` lines along an axis whose first is in the block's work-groups.
template <class Visit>
void for_each_batch(const ceria::Block& block, Axis along, Axis across, const Visit& visit) {
    const auto line_of = [&](std::size_t item) {
        return static_cast<int>(item / group_items * group_points >> along.bits);
    };
    Lines lines;
    for (int line = (line_of(block.begin()) + lanes - 1) / lanes * lanes; line < line_of(block.end()); line += lanes) {
        lines.resize(along.length());
        visit(lines, line / across.length(), line % across.length());
    }
}

int reflect(int position, int size) {
    if (position >= 0 && position < size) return position;
    const int phase = (position < 0 ? -1 - position : position) % (2 * size);
    return phase < size ? phase : 2 * size - 1 - phase;
}

/// The first column of the result that a layer gives.
int left_of(const Piece& piece, int layer) {
    return piece.left + layer / piece.colours * piece.x.step();
}

/// Layer 2n is the real part of plane n.
auto part_of(int layer) {
    return layer % 2 == 0 ? &Points::re : &Points::im;
}

/// `y` counts from the tile's corner.
void load_row(const Piece& piece, std::span<const std::uint8_t> source, int layer, int y, Lines& lines, int lane) {
    const auto part = part_of(layer);
    const int row = piece.top + y - piece.y.margin;
    if (layer >= piece.layers || row >= piece.y.size + piece.y.margin) {
        for (Points& points : lines) (points.*part)[lane] = 0;
        return;
    }
    const int first = (reflect(row, piece.y.size) - piece.first_row) * piece.x.size * piece.channels;
    const std::span samples = source.subspan(first + layer % piece.colours);
    int column = left_of(piece, layer) - piece.x.margin;
    for (Points& points : lines) (points.*part)[lane] = samples[reflect(column++, piece.x.size) * piece.channels];
}

/// `y` counts from inside the margin.
void store_row(Piece piece, std::span<const std::uint8_t> source, std::span<std::uint8_t> result, int layer, int y,
               std::span<const Points> lines, int lane) {
    if (layer >= piece.layers || y < 0 || y >= piece.y.step() || piece.top + y >= piece.y.size) return;
    const auto part = part_of(layer);
    const int left = left_of(piece, layer);
    const int colour = layer % piece.colours;
    const bool before_alpha = colour + 1 == piece.colours && piece.channels > piece.colours;
    const float offset = piece.high_pass != 0 ? 128.5F : 0.5F;
    source = source.subspan((piece.top - piece.first_row) * piece.x.size * piece.channels);
    int at = (y * piece.x.size + left) * piece.channels + colour;
    for (const Points& points : lines.subspan(piece.x.margin, std::min(piece.x.step(), piece.x.size - left))) {
        result[at] = static_cast<std::uint8_t>(std::clamp(static_cast<int>((points.*part)[lane] + offset), 0, 255));
        if (before_alpha) result[at + 1] = source[at + 1];
        at += piece.channels;
    }
}

std::size_t index_of(const Piece& piece, int plane, int x, int y) {
    return (((plane << piece.y.bits) + y) << piece.x.bits) + x;
}

} // namespace

void forward_rows(const ceria::Block& block, const Piece& piece, std::span<const Complex> turns,
                  std::span<const std::uint8_t> source, std::span<Complex> spectra) {
    for_each_batch(block, piece.x, piece.y, [&](Lines& lines, int plane, int top) {
        for (int lane = 0; lane < lanes; ++lane) {
            for (const int layer : {2 * plane, 2 * plane + 1}) load_row(piece, source, layer, top + lane, lines, lane);
        }
        forward(lines, turns);
        for (int lane = 0; lane < lanes; ++lane) {
            std::size_t at = index_of(piece, plane, 0, top + lane);
            for (const Points& points : lines) spectra[at++] = points.get(lane);
        }
    });
}

void filter_columns(const ceria::Block& block, const Piece& piece, std::span<const Complex> turns,
                    std::span<const float> gains, std::span<Complex> spectra) {
    const float scale = 1 / static_cast<float>(piece.x.length() * piece.y.length());
    const float base = piece.high_pass != 0 ? scale : 0;
    const float slope = piece.high_pass != 0 ? -scale : scale;
    for_each_batch(block, piece.y, piece.x, [&](Lines& lines, int plane, int left) {
        for (int y = 0; y < piece.y.length(); ++y) {
            const std::size_t at = index_of(piece, plane, left, y);
            for (int lane = 0; lane < lanes; ++lane) lines[y].set(lane, spectra[at + lane]);
        }
        forward(lines, turns);
        for (int y = 0; y < piece.y.length(); ++y) {
            const float row_gain = slope * gains[piece.x.length() + y];
            for (int lane = 0; lane < lanes; ++lane) {
                const float gain = base + row_gain * gains[left + lane];
                lines[y].re[lane] *= gain;
                lines[y].im[lane] *= gain;
            }
        }
        inverse(lines, turns);
        for (int y = 0; y < piece.y.length(); ++y) {
            const std::size_t at = index_of(piece, plane, left, y);
            for (int lane = 0; lane < lanes; ++lane) spectra[at + lane] = lines[y].get(lane);
        }
    });
}

void inverse_rows(const ceria::Block& block, const Piece& piece, std::span<const Complex> turns,
                  std::span<const Complex> spectra, std::span<const std::uint8_t> source,
                  std::span<std::uint8_t> result) {
    for_each_batch(block, piece.x, piece.y, [&](Lines& lines, int plane, int top) {
        for (int lane = 0; lane < lanes; ++lane) {
            std::size_t at = index_of(piece, plane, 0, top + lane);
            for (Points& points : lines) points.set(lane, spectra[at++]);
        }
        inverse(lines, turns);
        for (int lane = 0; lane < lanes; ++lane) {
            for (const int layer : {2 * plane, 2 * plane + 1}) {
                store_row(piece, source, result, layer, top + lane - piece.y.margin, lines, lane);
            }
        }
    });
}

} // namespace fft_filter

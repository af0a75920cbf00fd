#include "problems/Text.h"

#include <algorithm>
#include <random>

namespace bench {

Text::Text(std::size_t size) : bytes_(size), counts_(word_count::groups_in(size)) {
    std::minstd_rand random(size);
    for (std::size_t at = 0; at < size;) {
        const std::size_t draw = random();
        const std::size_t end = std::min(size, at + 1 + draw % 12);
        for (; at < end; ++at) bytes_[at] = static_cast<std::uint8_t>('a' + at % 26);
        ++expected_.words;
        if (at == size) break;
        const bool ends_line = draw / 12 % 10 == 0;
        bytes_[at++] = ends_line ? '\n' : ' ';
        if (ends_line) ++expected_.lines;
    }
}

void Text::reset() {
    std::fill(counts_.begin(), counts_.end(), word_count::GroupCount{});
    total_ = {};
}

std::uint64_t Text::split_words(std::size_t chunk) const {
    return word_count::split_words(' ', bytes_, chunk);
}

void Text::add_up(std::uint64_t split_words) {
    total_ = word_count::sum(counts_);
    total_.words -= split_words;
}

} // namespace bench

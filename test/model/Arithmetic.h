#pragma once

// What tasks and the host do to one word. Swapping two such changes, or losing one, alters the result. Only
// those of `Mode::add` commute.

#include "Program.h"

#include <algorithm>

namespace ceria::model {

/// A word stands for the map `t -> high half * t + low half`. Composing those is associative, but does not commute.
constexpr Word compose(Word first, Word second) {
    return ((first >> 16U) * (second >> 16U)) << 16U | ((second >> 16U) * first + second) % 0x10000U;
}

constexpr Word identity(Mode mode) {
    return mode == Mode::min ? ~Word{0} : mode == Mode::compose ? 0x10000U : 0;
}

constexpr Word combine(Mode mode, Word old, Word more) {
    if (mode == Mode::min) return std::min(old, more);
    if (mode == Mode::max) return std::max(old, more);
    return mode == Mode::sum ? old + more : compose(old, more);
}

/// The new value of an output's word. Under a reduction every work item from `first_item` to `end_item` adds to it.
constexpr Word updated(Mode mode, Word old, Word input, Word index, Word first_item, Word end_item) {
    if (mode == Mode::blend) return old * 31 + input;
    if (mode == Mode::stir) return index % 2 == 0 ? (old ^ input) * 3 : old;
    if (mode == Mode::fill) return input * 7 + index;
    if (mode == Mode::add) return old + input * 11 + index;
    for (Word item = first_item; item < end_item; ++item)
        old = combine(mode, old, (input + index + item * 77) * 2654435761U | 0x10000U);
    return old;
}

constexpr Word salt_of(Id id) {
    return id * 0x9E3779B1U;
}

/// The salt with which a task that has no input fills its first word with `value`.
constexpr Word salt_to_fill_with(Word value) {
    constexpr Word inverse_of_7 = 0xB6DB6DB7U;
    return value * inverse_of_7;
}
static_assert(updated(Mode::fill, 0, salt_to_fill_with(5), 0, 0, 1) == 5);

/// The salt with which a task that has no input adds -1 to its first word.
inline constexpr Word salt_to_count_down = 0x45D1745DU;
static_assert(updated(Mode::add, 5, salt_to_count_down, 0, 0, 1) == 4);

/// What the host puts in a store that is not allocated.
constexpr Word initial(std::size_t store, std::size_t index) {
    return static_cast<Word>(index * 0x85EBCA6BU + store + 1);
}

/// The host and posts change every third word, and must leave the rest as they are.
constexpr bool is_edited(std::size_t index) {
    return index % 3 == 0;
}
constexpr Word edited(Word old, Id id) {
    return old * 5 + salt_of(id);
}

} // namespace ceria::model

#include "foreign/CArguments.h"

#include <ceria/Reduce.h>
#include <ceria/Tile.h>

#include <fmt/core.h>

#include <array>

namespace ceria::c {

namespace {

using detail::Mode;

Mode mode_named(int mode) {
    // In the order of `ceria_mode`.
    static constexpr std::array modes{Mode::value,  Mode::in,     Mode::inout,  Mode::overwrite, Mode::inout,
                                      Mode::reduce, Mode::reduce, Mode::reduce, Mode::local,     Mode::scratch};
    if (mode < CERIA_VALUE || mode > CERIA_SCRATCH) throw UsageError(fmt::format("{} is no ceria_mode", mode));
    return modes[mode - CERIA_VALUE];
}

void cut_tile(const ceria_argument& given, detail::Argument& argument) {
    if (given.is_tile == 0) throw UsageError("only a tile can be pitched");
    const auto [ld, row, col, rows, cols] = given.tile;
    argument.grid = {.rows = rows, .cols = cols, .ld = ld, .first_col = col, .keeps_pitch = given.is_pitched != 0};
    const std::size_t first = detail::locate_tile(argument.count, row, argument.grid);
    // The task refuses a null pointer, so that must stay one.
    if (argument.data != nullptr)
        argument.data = static_cast<const std::byte*>(argument.data) + first * argument.type->size;
    argument.count = rows * cols;
}

} // namespace

const detail::Type& type_named(ceria_type type) {
    using detail::type_of;
    // In the order of `ceria_number`.
    static constexpr std::array numbers{&type_of<std::int8_t>,   &type_of<std::uint8_t>,  &type_of<std::int16_t>,
                                        &type_of<std::uint16_t>, &type_of<std::int32_t>,  &type_of<std::uint32_t>,
                                        &type_of<std::int64_t>,  &type_of<std::uint64_t>, &type_of<float>,
                                        &type_of<double>};
    if (type >= CERIA_INT8 && type <= CERIA_DOUBLE) return *numbers[type - CERIA_INT8];
    if (type < 0 && type >= INT32_MIN) return detail::Foreign::struct_type(-type);
    throw UsageError(fmt::format("{} is no ceria_type", type));
}

void refuse_count(const char* name, std::size_t count) {
    throw UsageError(fmt::format("`{}` has a count of {}", name, static_cast<std::ptrdiff_t>(count)));
}

ArgumentList::ArgumentList(std::span<const ceria_argument> given) {
    try {
        for (const ceria_argument& one : given) convert(one, arguments_.emplace_back());
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("argument {}: {}", arguments_.size(), error.what()));
    }
}

inline void ArgumentList::convert(const ceria_argument& given, detail::Argument& argument) {
    argument.mode = mode_named(given.mode);
    argument.commutes = given.mode == CERIA_COMMUTE;
    argument.count = given.count;
    const bool is_shaped = (given.is_tile | given.is_pitched) != 0;
    if (argument.mode == Mode::value || argument.mode > Mode::reduce) {
        if (given.is_of_buffer != 0 || is_shaped) throw UsageError("a slice or a tile needs the mode of a range");
        if (argument.mode == Mode::value && (given.data == nullptr || given.count != 1))
            throw UsageError("a value is one element, at an address that is not null");
    }
    if (given.is_of_buffer != 0) {
        const ceria_buffer& buffer = *required(given.buffer, "buffer");
        argument.data = buffer.bytes(given.first, given.count).data();
        argument.type = buffer.type;
        argument.buffer = buffer.elements.handle.get();
    } else {
        argument.data = given.data;
        argument.type = &type_named(given.type);
    }
    if (is_shaped) cut_tile(given, argument);
    if (argument.mode != Mode::reduce) return;
    if (argument.grid.keeps_pitch) detail::refuse_pitched_reduction();
    constexpr std::array folds{detail::Fold::sum, detail::Fold::min, detail::Fold::max};
    argument.reducer =
        &reducers_.emplace_front(detail::Foreign::reducer(folds.at(given.mode - CERIA_REDUCE_SUM), *argument.type));
}

} // namespace ceria::c

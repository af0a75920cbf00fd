#include "api/CopyTask.h"

#include "program/CopySource.h"
#include "support/Types.h"

#include <ceria/Box.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace ceria::detail {

namespace {

/// The most device memory that a box may take for its gaps, to spare a copy its packing.
constexpr std::size_t largest_needless_hull = MiB;

/// The two may have different shapes.
template <class Word>
void copy_words(Box<const Word> from, Box<Word> to, std::uint64_t elements, std::uint64_t words_each) {
    const std::uint64_t count = elements * words_each;
    const auto rest_of_row = [](const auto& box, std::size_t word) {
        const std::size_t row = word / box.width();
        return box.row(row % box.height(), row / box.height()).subspan(word % box.width());
    };
    for (std::size_t done = 0; done < count;) {
        const std::span source = rest_of_row(from, done);
        const std::span target = rest_of_row(to, done);
        const std::size_t words = std::min({source.size(), target.size(), count - done});
        std::memmove(target.data(), source.data(), words * sizeof(Word));
        done += words;
    }
}

template <class Word>
Argument in_words(Argument range) {
    const std::size_t words = range.type->size / sizeof(Word);
    range.type = &type_of<Word>;
    range.count = range.count > SIZE_MAX / words ? SIZE_MAX : range.count * words;
    const Grid& grid = range.grid;
    range.grid = {grid.rows,   grid.cols * words,    grid.ld * words, grid.first_col * words,
                  grid.planes, grid.plane_ld * words};
    return range;
}

/// Whether they are boxes of Buffers that one kernel can go between where they lie, so that neither is packed.
bool are_like_boxes(const Argument& from, const Argument& to) {
    const auto is_box_of_buffer = [](const Argument& end) { return end.buffer != nullptr && end.grid.plane_ld != 0; };
    const auto region_of = [](const Argument& end) {
        return Region::of_grid(address_of(end.data), end.grid, end.type->size);
    };
    // One with planes takes device memory for its gaps anyway. Any other could do without.
    const auto may_be_pitched = [&](const Argument& end) {
        return is_box_of_buffer(end) &&
               (region_of(end).has_planes() || region_of(end).hull().width <= largest_needless_hull);
    };
    return may_be_pitched(from) && may_be_pitched(to) && from.count == to.count && from.count != 0 &&
           from.count <= UINT32_MAX / from.type->size && from.grid.cols == to.grid.cols &&
           from.grid.rows == to.grid.rows && !region_of(from).meets(region_of(to));
}

template <class Word>
void copy_box(Box<const Word> from, Box<Word> to, std::uint32_t count, std::uint32_t /*cols*/, std::uint32_t /*rows*/,
              std::uint64_t /*from_ld*/, std::uint64_t /*from_plane_ld*/, std::uint64_t /*to_ld*/,
              std::uint64_t /*to_plane_ld*/) {
    copy_words(from, to, count, 1);
}

template <class Word>
Task& create_between_boxes(Runtime& runtime, Argument from, Argument to, const char* word, Job job) {
    job.command = Registry::first_own_command + std::int64_t{16 * sizeof(Word)};
    runtime.registry().add_copier(
        job.command.value, "copy_box", [] { return cpu_function(copy_box<Word>); },
        [&](Api api) { return box_copy_source(word, api); });
    from.grid.keeps_pitch = to.grid.keeps_pitch = true;
    const std::array sizes{static_cast<std::uint32_t>(from.count), static_cast<std::uint32_t>(from.grid.cols),
                           static_cast<std::uint32_t>(from.grid.rows)};
    Task& task =
        runtime.create(job, std::array{from, to, to_argument(sizes[0]), to_argument(sizes[1]), to_argument(sizes[2]),
                                       to_argument(from.grid.ld), to_argument(from.grid.plane_ld),
                                       to_argument(to.grid.ld), to_argument(to.grid.plane_ld)});
    task.global = {round_up(from.count, copy_group)};
    task.has_range = true;
    return task;
}

template <class Word>
Task& create_in_words(Runtime& runtime, const Argument& from, const Argument& to, const Argument& elements,
                      const char* word, Job job) {
    if (elements.mode == Mode::value && are_like_boxes(from, to))
        return create_between_boxes<Word>(runtime, in_words<Word>(from), in_words<Word>(to), word, std::move(job));
    job.command = Registry::first_own_command + std::int64_t{sizeof(Word)};
    runtime.registry().add_copier(
        job.command.value, "copy", [] { return cpu_function(copy_words<Word>); },
        [&](Api api) { return copy_source(word, api); });
    Argument source = in_words<Word>(from);
    const std::uint64_t count = source.count;
    const std::uint64_t words_each = from.type->size / sizeof(Word);
    // Two runs would alias, and the kernel's work items would race. A tile is copied beforehand.
    const auto [low, high] = std::minmax({address_of(from.data), address_of(to.data)});
    if (source.grid.ld == 0 && (high - low) / sizeof(Word) < count) source.grid = {1, count, count};
    Task& task = runtime.create(job, std::array{source, in_words<Word>(to), elements, to_argument(words_each)});
    task.global = {round_up(count, copy_group)};
    task.has_range = true;
    // An empty one still checks its count.
    task.is_empty = count == 0 && elements.mode == Mode::value;
    return task;
}

} // namespace

Task& create_copy(Runtime& runtime, const Argument& from, const Argument& to, const Argument* count, const char* file,
                  int line) {
    runtime.refuse_if_inherited();
    const std::uint64_t all = from.count;
    const Argument elements = count != nullptr ? *count : to_argument(all);
    Argument target = to;
    if (count != nullptr) target.mode = Mode::inout;
    const auto create = [&](auto word, const char* name) {
        return &create_in_words<decltype(word)>(runtime, from, target, elements, name, {0, file, line});
    };
    const std::size_t alignment = from.type->alignment;
    CountedTask task(alignment >= 8   ? create(std::uint64_t(), "ulong")
                     : alignment == 4 ? create(std::uint32_t(), "uint")
                     : alignment == 2 ? create(std::uint16_t(), "ushort")
                                      : create(std::uint8_t(), "uchar"));
    task->more().name = "copy";
    if (count != nullptr) {
        if (!is_one_integer(*count)) throw error_in<ArgumentError>(*task, "its count must be in(x) of one integer");
        task->extras->role = role::CountedCopy{from.type->size};
    }
    // C++ checks this when it compiles, but Python cannot.
    if (from.type->name != to.type->name || from.type->size != to.type->size) {
        throw error_in<ArgumentError>(
            *task, fmt::format("its source has elements of {}, but its target has {}", from.type->name, to.type->name));
    }
    if (from.count != to.count) {
        throw error_in<ArgumentError>(
            *task, fmt::format("its source has {} elements, but its target has {}", from.count, to.count));
    }
    return *task.release();
}

} // namespace ceria::detail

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
    // A target of smaller elements than the source's is refused later.
    const std::size_t words = std::max<std::size_t>(range.type->size / sizeof(Word), 1);
    range.type = &type_of<Word>;
    range.count = range.count > SIZE_MAX / words ? SIZE_MAX : range.count * words;
    const Grid& grid = range.grid;
    range.grid = {grid.rows,   grid.cols * words,    grid.ld * words, grid.first_col * words,
                  grid.planes, grid.plane_ld * words};
    return range;
}

/// The sizes of a box's array, as `copy_box` takes them. 0 if it is no box of a Buffer, or they do not fit.
std::uint64_t array_of(const Argument& box) {
    const Grid& grid = box.grid;
    if (box.buffer == nullptr || grid.plane_ld == 0 || grid.ld > UINT16_MAX || grid.plane_ld % grid.ld != 0) return 0;
    return grid.plane_ld / grid.ld <= UINT16_MAX ? grid.plane_ld / grid.ld << 16U | grid.ld : 0;
}

/// Whether they are boxes that one kernel can go between where they lie, so that neither is packed.
bool are_like_boxes(const Argument& from, const Argument& to) {
    if (from.count != to.count || from.count == 0 || from.count > UINT32_MAX || from.grid.cols != to.grid.cols ||
        from.grid.rows != to.grid.rows)
        return false;
    const Region source = Region::of_grid(address_of(from.data), from.grid, from.type->size);
    const Region target = Region::of_grid(address_of(to.data), to.grid, to.type->size);
    // One with planes takes device memory for its gaps anyway. Any other could do without.
    const auto may_be_pitched = [](const Region& box) {
        return box.has_planes() || box.hull().width <= largest_needless_hull;
    };
    return may_be_pitched(source) && may_be_pitched(target) && (from.buffer != to.buffer || !source.meets(target));
}

template <class Word>
void copy_box(Box<const Word> from, Box<Word> to, std::uint64_t shape, std::uint64_t /*arrays*/) {
    copy_words(from, to, shape >> 32U, 1);
}

/// Null unless they are such boxes.
template <class Word>
Task* create_between_boxes(Runtime& runtime, const Argument& source, const Argument& target, const char* word,
                           Job& job) {
    std::uint64_t shape = 0;
    std::uint64_t arrays = 0;
    std::array arguments{in_words<Word>(source), in_words<Word>(target), to_argument(shape), to_argument(arrays)};
    Argument& from = arguments[CopyArgument::from];
    Argument& to = arguments[CopyArgument::to];
    const std::uint64_t from_array = array_of(from);
    const std::uint64_t to_array = array_of(to);
    if (from_array == 0 || to_array == 0 || !are_like_boxes(from, to)) return nullptr;
    shape = from.count << 32U | from.grid.rows << 16U | from.grid.cols;
    arrays = to_array << 32U | from_array;
    job.command = Registry::first_own_command + std::int64_t{16 * sizeof(Word)};
    runtime.registry().add_copier(
        job.command.value, "copy_box", [] { return cpu_function(copy_box<Word>); },
        [&](Api api) { return box_copy_source(word, api); });
    from.grid.keeps_pitch = to.grid.keeps_pitch = true;
    Task& task = runtime.create(job, arguments);
    task.global = {round_up(from.count, copy_group)};
    task.has_range = true;
    return &task;
}

template <class Word>
Task& create_in_words(Runtime& runtime, const Argument& from, const Argument& to, const Argument& elements,
                      const char* word, Job job) {
    if (elements.mode == Mode::value && from.grid.plane_ld != 0) {
        if (Task* const task = create_between_boxes<Word>(runtime, from, to, word, job)) return *task;
    }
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
    task->is_copy = true;
    if (count != nullptr) {
        if (!is_one_integer(*count)) throw error_in<ArgumentError>(*task, "its count must be in(x) of one integer");
        task->more().role = role::CountedCopy{from.type->size};
    }
    // C++ checks this when it compiles, but Python cannot.
    if (from.type != to.type && (from.type->name != to.type->name || from.type->size != to.type->size)) {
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

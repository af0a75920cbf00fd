#include "api/CopyTask.h"

#include "program/CopySource.h"
#include "program/KernelSource.h"

#include <ceria/Tile.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace ceria::detail {

namespace {

/// The ND-range is a multiple of this, so that copies of all sizes have one work-group and share a launch.
constexpr std::size_t copy_group = 256;

/// The two may have different shapes.
template <class Word>
void copy_words(Tile<const Word> from, Tile<Word> to, std::uint64_t count) {
    for (std::size_t done = 0; done < count;) {
        const std::span source = from.row(done / from.cols()).subspan(done % from.cols());
        const std::span target = to.row(done / to.cols()).subspan(done % to.cols());
        const std::size_t words = std::min(source.size(), target.size());
        std::memmove(target.data(), source.data(), words * sizeof(Word));
        done += words;
    }
}

template <class Word>
Argument in_words(Argument range) {
    const std::size_t words = range.type->size / sizeof(Word);
    range.type = &type_of<Word>;
    range.count = range.count > SIZE_MAX / words ? SIZE_MAX : range.count * words;
    range.grid = {range.grid.rows, range.grid.cols * words, range.grid.ld * words, range.grid.first_col * words};
    return range;
}

template <class Word>
Task& create_in_words(Runtime& runtime, const Argument& from, const Argument& to, const char* word, Job job) {
    job.command = Registry::first_own_command + std::int64_t{sizeof(Word)};
    runtime.registry().add_copier(
        job.command.value, [] { return cpu_function(copy_words<Word>); },
        [&](Api api) {
            return read_kernel_text(copy_source(word, api), fmt::format("-x {}", facts_of(api).language), {});
        });
    const Argument source = in_words<Word>(from);
    const std::uint64_t count = source.count;
    Task& task = runtime.create(job, std::array{source, in_words<Word>(to), to_argument(count)});
    task.global = {round_up(count, copy_group)};
    task.has_range = true;
    task.is_empty = count == 0;
    return task;
}

} // namespace

Task& create_copy(Runtime& runtime, const Argument& from, const Argument& to, const char* file, int line) {
    runtime.refuse_if_inherited();
    const std::size_t alignment = from.type->alignment;
    CountedTask task(alignment >= 8   ? &create_in_words<std::uint64_t>(runtime, from, to, "ulong", {0, file, line})
                     : alignment == 4 ? &create_in_words<std::uint32_t>(runtime, from, to, "uint", {0, file, line})
                     : alignment == 2 ? &create_in_words<std::uint16_t>(runtime, from, to, "ushort", {0, file, line})
                                      : &create_in_words<std::uint8_t>(runtime, from, to, "uchar", {0, file, line}));
    task->more().name = "copy";
    if (from.count != to.count) {
        throw error_in<ArgumentError>(
            *task, fmt::format("its source has {} elements, but its target has {}", from.count, to.count));
    }
    return *task.release();
}

} // namespace ceria::detail

#include "Commands.h"

#include "Arithmetic.h"
#include "Languages.h"
#include "Trace.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace ceria::model {

const char* const arithmetic_source = R"(
uint combine(uint mode, uint old, uint more) {
    if (mode == 4) return old + more;
    if (mode == 5) return min(old, more);
    if (mode == 6) return max(old, more);
    return ((old >> 16) * (more >> 16)) << 16 | ((more >> 16) * old + more) % 0x10000u;
}
uint updated(uint mode, uint old, uint input, uint index, uint items) {
    if (mode == 0) return old * 31 + input;
    if (mode == 1) return (old ^ input) * 3;
    if (mode == 2) return input * 7 + index;
    if (mode == 3) return old + input * 11 + index;
    for (uint item = 0; item < items; ++item)
        old = combine(mode, old, (input + index + item * 77) * 2654435761u | 0x10000u);
    return old;
}
void update(uint mode, global uint* word, uint input, uint index, uint items) {
    if (mode != 1 || index % 2 == 0) *word = updated(mode, *word, input, index, items);
}
)";

namespace {

// Each strides over its outputs, so that one ND-range serves every size and tasks can fuse. Scratch memory
// is filled first, and spoils the output if it has changed by the end.
constexpr const char* two_kernels = R"(
uint place(uint index, uint row, uint plane) {
    if (row == 0) return index;
    const uint cols = row & 0xFFFF, rows = plane & 0xFFFF, line = index / cols;
    return (line / rows * (plane >> 16) + line % rows) * (row >> 16) + index % cols;
}
kernel void one(uint salt, uint items, uint nx, uint ny, uint nz, uint modes, uint x_row, uint x_plane, uint y_row,
                uint y_plane, uint z_row, uint z_plane, global const uint* x, global uint* y) {
    for (uint i = get_global_id(0); i < ny; i += get_global_size(0)) {
        const uint input = salt + (nx == 0 ? 0 : x[place(i % nx, x_row, x_plane)]);
        update(modes & 255, y + place(i, y_row, y_plane), input, i, items);
    }
}
kernel void two(uint salt, uint items, uint nx, uint ny, uint nz, uint modes, uint x_row, uint x_plane, uint y_row,
                uint y_plane, uint z_row, uint z_plane, global uint* x, global uint* y, global uint* z) {
    const bool has_scratch = (modes >> 8 & 255) == 255;
    for (uint i = get_global_id(0); has_scratch && i < nz; i += get_global_size(0)) z[i] = salt + i;
    for (uint i = get_global_id(0); i < ny; i += get_global_size(0)) {
        const uint input = salt + (nx == 0 ? 0 : x[place(i % nx, x_row, x_plane)]);
        update(modes & 255, y + place(i, y_row, y_plane), input, i, items);
    }
    for (uint i = get_global_id(0); i < nz; i += get_global_size(0)) {
        if (!has_scratch) update(modes >> 8 & 255, z + place(i, z_row, z_plane), salt, i, items);
        else if (z[i] != salt + i && ny != 0) ++*y;
    }
}
)";

using In = Box<const Word>;
using Out = Box<Word>;

template <class T>
Word size_of(const Box<T>& range) {
    return Word(range.width() * range.height() * range.depth());
}

template <class T>
T& word_of(const Box<T>& range, std::size_t index) {
    if (index < range.width()) return range(index, 0, 0);
    const std::size_t row = index / range.width();
    return range(index % range.width(), row % range.height(), row / range.height());
}

void update(Mode mode, const Out& y, const In& x, const Values& values, Word first_item, Word end_item) {
    const Word inputs = size_of(x);
    for (Word i = 0; i < size_of(y); ++i) {
        const Word item = i % values.items;
        if ((!reduces(mode) && (item < first_item || item >= end_item)) || (mode == Mode::stir && i % 2 != 0)) continue;
        const Word input = values.salt + (inputs == 0 ? 0 : word_of(x, i % inputs));
        Word& word = word_of(y, i);
        word = updated(mode, word, input, i, first_item, end_item);
    }
}

void work(const Values& values, Word first_item, Word end_item, const In& x, const Out& y, const Out& z = {}) {
    const Word second_mode = values.modes >> 8U & 0xFFU;
    const auto for_own_scratch = [&](auto visit) {
        for (Word i = 0; second_mode == scratch_mode && i < size_of(z); ++i) {
            if (i % values.items >= first_item && i % values.items < end_item) visit(word_of(z, i), values.salt + i);
        }
    };
    for_own_scratch([](Word& word, Word value) { word = value; });
    update(static_cast<Mode>(values.modes & 0xFFU), y, x, values, first_item, end_item);
    if (second_mode != scratch_mode) update(static_cast<Mode>(second_mode), z, {}, values, first_item, end_item);
    for_own_scratch([&](Word word, Word value) {
        if (word != value && size_of(y) != 0) ++word_of(y, 0);
    });
}

// A function's ranges know their own layouts, so it leaves those six values unnamed.
template <class... Second>
auto plain_function(Hooks hooks = {}) {
    return [hooks = std::move(hooks)](Word salt, Word items, Word nx, Word ny, Word nz, Word modes, Word, Word, Word,
                                      Word, Word, Word, In x, Out y, Second... z) {
        if (hooks.before) hooks.before();
        work({salt, items, nx, ny, nz, modes}, 0, items, x, y, z...);
        if (hooks.after) hooks.after(std::array<const Word*, 2 + sizeof...(z)>{x.data(), y.data(), z.data()...});
    };
}

template <class... Second>
auto block_function(Hooks hooks = {}) {
    return [hooks = std::move(hooks)](Block block, Word salt, Word items, Word nx, Word ny, Word nz, Word modes, Word,
                                      Word, Word, Word, Word, Word, In x, Out y, Second... z) {
        work({salt, items, nx, ny, nz, modes}, Word(block.begin()), Word(block.end()), x, y, z...);
        if (hooks.after && block.end() == items) hooks.after({});
    };
}

void run_scripted(const test::ScriptedCall& call) {
    const Values values{call.value(0), call.value(1), call.value(2), call.value(3), call.value(4), call.value(5)};
    const auto range = [&](std::size_t number, std::size_t size) {
        if (size == 0) return Out();
        const Layout layout{call.value(6 + 2 * number), call.value(7 + 2 * number)};
        Word* const first = call.words(12 + number);
        if (layout.row == 0) return box(std::span(first, size), {size, 1, 1}, {0, 0, 0}, {size, 1, 1});
        const std::size_t cols = layout.row & 0xFFFFU;
        const std::size_t ld = layout.row >> 16U;
        const std::size_t rows = layout.plane & 0xFFFFU;
        const std::size_t height = layout.plane >> 16U;
        const std::size_t planes = size / (cols * rows);
        return box(std::span(first, ld * height * planes), {ld, height, planes}, {0, 0, 0}, {cols, rows, planes});
    };
    work(values, 0, Word(call.items), range(0, values.input_size), range(1, values.first_size),
         range(2, values.second_size));
}

/// The library's own kernel. It goes forwards, so ends that wrongly overlap on the device show.
void run_scripted_copy(const test::ScriptedCall& call) {
    const std::size_t words = std::size_t{call.value(2)} * call.value(3);
    for (std::size_t i = 0; i < std::min(call.items, words); ++i) call.words(1)[i] = call.words(0)[i];
}

template <class... Second>
void register_with(TaskManager& manager, const char* kernel, std::string_view languages) {
    const auto command = [](Code code) { return command_of(code, 1 + sizeof...(Second)); };
    for (const Code code : {Code::kernel, Code::kernel_or_function, Code::kernel_or_blocks})
        test::register_kernel(manager, command(code), kernels_source(), kernel, {}, languages);
    manager.register_task(command(Code::kernel_or_function), plain_function<Second...>());
    manager.register_task(command(Code::kernel_or_blocks), block_function<Second...>());
}

template <class... Second>
detail::Job job_with(Code code, int line, Hooks hooks) {
    if (code == Code::function) return {plain_function<Second...>(std::move(hooks)), file_name, line};
    if (code == Code::blocks) return {block_function<Second...>(std::move(hooks)), file_name, line};
    return {command_of(code, 1 + sizeof...(Second)), file_name, line};
}

} // namespace

Layout layout_of(const Region& region) {
    if (!region.is_pitched || !region.has_gaps()) return {};
    return {Word(region.cols | region.ld << 16U), Word(region.rows | std::max(region.height, region.rows) << 16U)};
}

std::string kernels_source() {
    return std::string(arithmetic_source) + two_kernels;
}

int command_of(Code code, std::size_t outputs) {
    return static_cast<int>(code) * 10 + static_cast<int>(outputs);
}

detail::Job job_of(const Task& task, Id id, Hooks hooks) {
    return (task.outputs.size() == 1 && !task.scratch ? job_with<> : job_with<Out>)(task.code, static_cast<int>(id),
                                                                                    std::move(hooks));
}

std::vector<test::ScriptedKernel> scripted_kernels() {
    return {{"one", "vvvvvvvvvvvvpp", run_scripted},
            {"two", "vvvvvvvvvvvvppp", run_scripted},
            {"copy", "ppvv", run_scripted_copy}};
}

void register_commands(TaskManager& manager, std::string_view languages) {
    register_with<>(manager, "one", languages);
    register_with<Out>(manager, "two", languages);
}

} // namespace ceria::model

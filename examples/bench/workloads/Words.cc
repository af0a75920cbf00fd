// The word_count example's kernel on text that is already in ordinary memory.

#include "Chunks.h"
#include "Workloads.h"
#include "peers/CeriaOnDevice.h"
#include "peers/OpenCl.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace bench {
namespace {

using word_count::group_bytes;
using word_count::GroupCount;

/// Random words and lines, counted as they are made. Chunks of any multiple of `group_bytes` can count it.
class Text final : public Problem {
public:
    explicit Text(std::size_t size) : bytes_(size), counts_(size / group_bytes) {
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

    void reset() override {
        std::fill(counts_.begin(), counts_.end(), GroupCount{});
        total_ = {};
    }
    [[nodiscard]] bool solved() const override { return total_ == expected_; }

    [[nodiscard]] std::span<const std::uint8_t> bytes() const { return bytes_; }
    [[nodiscard]] std::span<GroupCount> counts() { return counts_; }

    /// The host's last step, once every chunk is counted.
    void add_up(std::size_t chunk) {
        total_ = word_count::sum(counts_);
        total_.words -= word_count::split_words(' ', bytes_, chunk);
    }

private:
    std::vector<std::uint8_t> bytes_;
    std::vector<GroupCount> counts_;
    word_count::Counts expected_;
    word_count::Counts total_;
};

Contender tasks(const char* name, ceria::TaskManager& manager, Text& text, std::size_t chunk) {
    return {name, &text, 1, [&manager, &text, chunk] {
                ceria::TaskGroup group(manager);
                word_count::spawn_chunks(group, ceria::gpu(0), text.bytes(), chunk, text.counts());
                group.wait();
                text.add_up(chunk);
            }};
}

/// A write, a launch and a read for each chunk, with the buffers and the kernel kept and one wait at the end.
Contender plain_loop(const OpenCl& opencl, Text& text) {
    const cl::Buffer chunk = opencl.buffer(group_bytes);
    const cl::Buffer count = opencl.buffer(sizeof(GroupCount));
    cl::Kernel kernel = opencl.kernel("word_count");
    set_arguments(kernel, chunk, cl_uint{group_bytes}, count);
    return {"plain OpenCL loop, 16 KiB", &text, 1, [&text, queue = opencl.queue(), chunk, count, kernel] {
                for (std::size_t i = 0; i < text.counts().size(); ++i) {
                    write(queue, chunk, text.bytes().subspan(i * group_bytes, group_bytes));
                    launch(queue, kernel, word_count::group_items, word_count::group_items);
                    read(queue, count, text.counts().subspan(i, 1));
                }
                finish(queue);
                text.add_up(group_bytes);
            }};
}

} // namespace

Rows count_words(const Settings& settings) {
    static_assert(group_bytes == 16 << 10, "The contenders' names state it.");
    Text text(settings.size(128 << 20, 2 << 20));
    CeriaOnDevice ceria;
    word_count::register_command(ceria.manager());
    const OpenCl opencl(ceria.device(), "word_count.cl", word_count::kernel_options());

    const Contender small = tasks("Ceria, 16 KiB tasks", ceria.manager(), text, group_bytes);
    const Contender large = tasks("Ceria, 16 MiB tasks", ceria.manager(), text, 16 << 20);
    const Contender plain = plain_loop(opencl, text);
    Row row{fmt::format("count the words of {} MiB in ordinary memory", text.bytes().size() >> 20), ceria.device().name,
            "ms", race({small, large, plain}, settings.repeats, milliseconds)};
    row.want_at_most(small.name, 1.5, large.name, ceria.on_gpu());
    row.want_as_fast(small.name, 5, plain.name, ceria.on_gpu());
    return {row};
}

} // namespace bench

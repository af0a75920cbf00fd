// The word_count example's kernel on text that is already in ordinary memory.

#include "Workloads.h"
#include "peers/CeriaOnDevice.h"
#include "peers/OpenCl.h"
#include "peers/Ways.h"
#include "problems/Text.h"

#include <fmt/core.h>

namespace bench {
namespace {

using word_count::group_bytes;
using word_count::GroupCount;

Contender tasks(const char* name, ceria::TaskManager& manager, ceria::Where where, Text& text, std::size_t chunk) {
    return {name, &text, 1, [&manager, where, &text, chunk] {
                ceria::TaskGroup group(manager);
                word_count::spawn_chunks(group, where, text.bytes(), chunk, text.counts());
                const std::uint64_t split_words = text.split_words(chunk);
                group.wait();
                text.add_up(split_words);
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
                const std::uint64_t split_words = text.split_words(group_bytes);
                finish(queue);
                text.add_up(split_words);
            }};
}

} // namespace

Rows count_words(const Settings& settings) {
    static_assert(group_bytes == 16 << 10, "The contenders' names state it.");
    Text text(settings.size(128 << 20, 2 << 20));
    CeriaOnDevice ceria;
    word_count::register_command(ceria.manager());
    const OpenCl opencl(ceria.device(), "word_count.cl", word_count::kernel_options());

    const Contender small = tasks("Ceria, 16 KiB tasks", ceria.manager(), ceria::gpu(0), text, group_bytes);
    const Contender large = tasks("Ceria, 16 MiB tasks", ceria.manager(), ceria::gpu(0), text, 16 << 20);
    const Contender plain = plain_loop(opencl, text);
    Row row{fmt::format("count the words of {} MiB in ordinary memory", text.bytes().size() >> 20), ceria.device().name,
            "ms", race({small, large, plain}, settings.repeats, milliseconds)};
    row.want_at_most(small.name, 1.15, large.name, ceria.on_gpu());
    row.want_as_fast(small.name, 5, plain.name, ceria.on_gpu());
    return {row};
}

Rows word_count_ways(const Settings& settings) {
    Text text(settings.size(256 << 20, 1 << 20));
    Ways ways;
    std::vector<Contender> contenders;
    for (Way& way : ways) {
        word_count::register_command(way.manager);
        way.warm_up();
        contenders.push_back(tasks(way.name, way.manager, way.where, text, group_bytes));
    }
    return {ways.race(settings, fmt::format("{} MiB in ordinary memory, in 16 KiB tasks", text.bytes().size() >> 20),
                      contenders)};
}

} // namespace bench

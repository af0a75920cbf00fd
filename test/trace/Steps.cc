#include "Steps.h"

#include <ceria/ceria.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

namespace steps {

namespace {

using namespace ceria;

enum Kernel { Pair, Gather, Advance, Scale, ScaleByValue, Smooth, Window };

constexpr const char* kernels = R"(
#define I get_global_id(0)
kernel void pair(global const uint* a, global const uint* b, global uint* on_a, global uint* on_b) {
    on_a[I] += b[I];
    on_b[I] += a[I];
}
kernel void gather(global const uint* part, global uint* sum) { atomic_add(sum, part[I]); }
kernel void advance(global const uint* rate, global uint* x) { x[I] = x[I] * 3 + rate[I]; }
kernel void scale(global const uint* factor, global uint* x) { x[I] = x[I] * *factor + 1; }
kernel void scale_by_value(uint factor, global uint* x) { x[I] = x[I] * factor + 1; }
kernel void smooth(uint from_ld, uint to_ld, global const uint* from, global uint* to) {
    to[I / 8 * to_ld + I % 8] = from[I / 8 * from_ld + I % 8] + from[(I / 8 + 2) * from_ld + I % 8 + 2];
}
kernel void window(global const uint* from, global uint* to) { to[I] = from[I] + from[I + 1]; })";

constexpr std::size_t width = 32;

/// Prints the counters that a report must agree with.
struct Program : TaskManager {
    Program() {
        int kernel = 0;
        for (const char* name : {"pair", "gather", "advance", "scale", "scale_by_value", "smooth", "window"})
            gpu_register_source(kernel++, kernels, name);
    }

    /// The tasks that `spawn` makes are all waiting before any runs, if they follow a writer of these ranges.
    template <class... Ranges>
    void run_at_once(const std::function<void()>& spawn, Ranges&... ranges) {
        std::atomic<bool> are_spawned = false;
        create_task([&](SchedTask&) { are_spawned.wait(false); }, inout(ranges)...).set_cpu(IO_ANY).spawn();
        spawn();
        are_spawned = true;
        are_spawned.notify_all();
        wait_all();
        const Stats counted = stats();
        std::printf("%zu %zu\n", counted.launches, counted.copies);
    }
};

auto cell(Buffer<unsigned>& buffer, std::size_t index) {
    return buffer.slice(index * width, width);
}

/// Each of a line of cells acts on its next two.
void particles(const std::string& variant) {
    constexpr std::size_t cells = 500;
    Program program;
    Buffer<unsigned> x = program.allocate<unsigned>(cells * width);
    Buffer<unsigned> f = program.allocate<unsigned>(cells * width);
    const auto spawn = [&](std::size_t a, std::size_t b) {
        const auto create = [&](auto mode) {
            return program.create_task(Pair, in(cell(x, a)), in(cell(x, b)), mode(cell(f, a)), mode(cell(f, b)));
        };
        HTask task = variant == "commute"  ? create([](auto range) { return commute(range); })
                     : variant == "reduce" ? create([](auto range) { return reduce(range, std::plus<>(), 0U); })
                                           : create([](auto range) { return inout(range); });
        task.NDrange({width}).spawn();
    };
    const std::size_t colours = variant == "coloured" ? 3 : 1;
    const auto spawn_all = [&] {
        for (std::size_t colour = 0; colour < colours; ++colour) {
            for (std::size_t a = colour; a + 2 < cells; a += colours) {
                spawn(a, a + 1);
                spawn(a, a + 2);
            }
        }
    };
    program.run_at_once(spawn_all, x);
}

/// Many tasks update one range: with a part each, or as steps in time.
void summing(const std::string& variant) {
    const std::size_t parts = variant == "cpu" ? 100 : 1000;
    Program program;
    Buffer<unsigned> x = program.allocate<unsigned>(parts * width);
    Buffer<unsigned> sum = program.allocate<unsigned>(width);
    const auto nap = [](SchedTask&) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
    const auto create = [&](std::size_t i) {
        if (variant == "cpu") return program.create_task(nap, in(cell(x, i)), inout(sum)).set_name("nap");
        if (variant == "steps") return program.create_task(Advance, in(cell(x, 0)), inout(sum));
        if (variant == "reduce") return program.create_task(Gather, in(cell(x, i)), reduce(sum, std::plus<>(), 0U));
        return program.create_task(Gather, in(cell(x, i)), inout(sum));
    };
    const auto spawn_all = [&] {
        for (std::size_t i = 0; i < parts; ++i) create(i).NDrange({width}).spawn();
    };
    program.run_at_once(spawn_all, x);
}

/// Each step sums an array up, and scales it by the sum.
void solving(const std::string& variant) {
    Program program;
    Buffer<unsigned> x = program.allocate<unsigned>(width);
    Buffer<unsigned> sum = program.allocate<unsigned>(1);
    const auto spawn_all = [&] {
        for (int step = 0; step < 30; ++step) {
            const auto gather = [&](auto op) { return program.create_task(Gather, in(x), reduce(sum, op, 0U)); };
            (variant == "operator" ? gather(std::bit_xor<>()) : gather(std::plus<>())).NDrange({width}).spawn();
            program.create_task(variant == "value" ? ScaleByValue : Scale, in(sum), inout(x)).NDrange({width}).spawn();
            if (variant == "read") static_cast<void>(sum.read());
        }
    };
    variant == "read" ? spawn_all() : program.run_at_once(spawn_all, x);
    if (variant == "viewed") static_cast<void>(x.read());
}

/// What looks like those, but stops no kernel: a by-value constant, and a result that only the host wants.
void harmless(const std::string& /*variant*/) {
    Program program;
    Buffer<unsigned> x = program.allocate<unsigned>(width);
    const unsigned factor = 3;
    unsigned checksum = 0;
    const auto spawn_all = [&] {
        for (int step = 0; step < 30; ++step)
            program.create_task(ScaleByValue, in(factor), inout(x)).NDrange({width}).spawn();
        for (int part = 0; part < 30; ++part)
            program.create_task(Gather, in(x), reduce(checksum, std::bit_xor<>(), 0U)).NDrange({width}).spawn();
    };
    program.run_at_once(spawn_all, x);
}

/// A stencil on 8 by 8 tiles, each of which reads a halo. The variant has `lent` or `buffer`, and may have `pitched`.
void stencil(const std::string& variant) {
    constexpr unsigned side = 8;
    constexpr unsigned ld = 4 * side + 2;
    Program program;
    const auto step = [&](auto& from, auto& to) {
        for (std::size_t i = 0; i < 16; ++i) {
            const auto halo = tile(from, ld, i / 4 * side, i % 4 * side, side + 2, side + 2);
            const auto inside = tile(to, ld, i / 4 * side + 1, i % 4 * side + 1, side, side);
            HTask task = variant.ends_with("pitched")
                             ? program.create_task(Smooth, ld, ld, in(pitched(halo)), overwrite(pitched(inside)))
                             : program.create_task(Smooth, side + 2, side, in(halo), overwrite(inside));
            task.NDrange({side * side}).spawn();
        }
    };
    const auto run = [&](auto u, auto v) {
        const auto spawn_all = [&] {
            for (int i = 0; i < 50; ++i) i % 2 == 0 ? step(u, v) : step(v, u);
        };
        program.run_at_once(spawn_all, u, v);
    };
    if (variant.starts_with("lent")) return run(std::vector<unsigned>(ld * ld), std::vector<unsigned>(ld * ld));
    run(program.allocate<unsigned>(ld * ld), program.allocate<unsigned>(ld * ld));
}

/// A stencil whose halo takes in the tile that it writes, so that each task gets a copy of the halo.
void overwriting(const std::string& /*variant*/) {
    constexpr unsigned side = 8;
    constexpr unsigned ld = 2 * side;
    Program program;
    Buffer<unsigned> u = program.allocate<unsigned>(ld * ld);
    const auto spawn_all = [&] {
        for (int step = 0; step < 100; ++step) {
            const auto halo = tile(u, ld, 0, 0, side + 2, side + 2);
            const auto inside = pitched(tile(u, ld, 1, 1, side, side));
            program.create_task(Smooth, side + 2, ld, in(halo), overwrite(inside)).NDrange({side * side}).spawn();
        }
    };
    program.run_at_once(spawn_all, u);
}

/// A stencil on the slices of a line, each of which reads into the next.
void line(const std::string& variant) {
    constexpr std::size_t slices = 64;
    constexpr std::size_t length = 8192;
    constexpr std::size_t size = (slices + 1) * length;
    Program program;
    const auto run = [&](auto u, auto v, auto slice) {
        const auto spawn_all = [&] {
            for (std::size_t step = 0; step < 6; ++step) {
                for (std::size_t i = 0; i < slices; ++i) {
                    const std::size_t first = i * 37 % slices * length;
                    const auto from = slice(step % 2 == 0 ? u : v, first, length + width);
                    const auto to = slice(step % 2 == 0 ? v : u, first, length);
                    program.create_task(Window, in(from), overwrite(to)).NDrange({width}).spawn();
                }
            }
        };
        program.run_at_once(spawn_all, u, v);
    };
    if (variant == "lent") {
        return run(std::vector<unsigned>(size), std::vector<unsigned>(size),
                   [](auto& all, std::size_t first, std::size_t count) { return std::span(&all[first], count); });
    }
    run(program.allocate<unsigned>(size), program.allocate<unsigned>(size),
        [](auto& all, std::size_t first, std::size_t count) { return all.slice(first, count); });
}

/// A small table that each step reads, with a wait after each.
void polling(const std::string& variant) {
    Program program;
    std::vector<unsigned> rates(width, 1);
    Buffer<unsigned> x = program.allocate<unsigned>(width);
    for (unsigned step = 0; step < 100; ++step) {
        if (variant == "refilled") rates.assign(width, step);
        program.create_task(Advance, in(rates), inout(x)).NDrange({width}).spawn().wait();
    }
}

} // namespace

std::map<std::string, void (*)(const std::string&)> scenarios() {
    return {{"particles", particles}, {"summing", summing}, {"solving", solving}, {"harmless", harmless},
            {"stencil", stencil},     {"line", line},       {"polling", polling}, {"overwriting", overwriting}};
}

} // namespace steps

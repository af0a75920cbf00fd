// These run on the machine's devices, in the language that TEST_KERNELS names.

#include "Catch.h"
#include "Dice.h"
#include "Gate.h"
#include "Workshop.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>

namespace image_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Command { Roll, Dab, Bump, Total, Roll3, Layers, Line, Indexed, Look, Paint, Pair };

constexpr const char* opencl_kernels = R"(
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    #define X (int)get_global_id(0)
    #define Y (int)get_global_id(1)
    #define Z (int)get_global_id(2)
    kernel void roll(read_only image2d_t from, write_only image2d_t to) {
        const int w = get_global_size(0), h = get_global_size(1);
        const uint sum = 3 * read_imageui(from, (int2)((X + 1) % w, Y)).x +
                         read_imageui(from, (int2)(X, (Y + 1) % h)).x;
        write_imageui(to, (int2)(X, Y), (uint4)(sum + 1));
    }
    kernel void dab(uint value, write_only image2d_t to) { write_imageui(to, (int2)(X, 1), (uint4)(value)); }
    kernel void bump(uint by, global uint* x) { x[X] += by; }
    kernel void total(global const uint* x, global uint* sum) { atomic_add(sum, x[X]); }
    kernel void roll3(read_only image3d_t from, write_only image3d_t to) {
        write_imageui(to, (int4)(X, Y, Z, 0),
                      read_imageui(from, (int4)(X, Y, (Z + 1) % (int)get_global_size(2), 0)) + 1);
    }
    kernel void layers(read_only image2d_array_t from, write_only image2d_array_t to) {
        write_imageui(to, (int4)(X, Y, Z, 0),
                      read_imageui(from, (int4)(X, Y, (Z + 1) % (int)get_global_size(2), 0)) + 1);
    }
    kernel void line(read_only image1d_t from, write_only image1d_t to) {
        write_imageui(to, X, read_imageui(from, X) + 1);
    }
    kernel void indexed(read_only image1d_buffer_t from, global uint* to) { to[X] = read_imageui(from, X).x + 1; }
    kernel void look(read_only image2d_t from, sampler_t how, float x, float y, global float4* seen) {
        *seen = read_imagef(from, how, (float2)(x, y));
    }
    kernel void paint(write_only image2d_t to) { write_imagef(to, (int2)(X, Y), (float4)(X, Y, 0.5f, -1)); }
    kernel void pair(read_only image2d_t a, sampler_t s, read_only image2d_t b, sampler_t t, global float* seen) {
        seen[0] = read_imagef(a, s, (float2)(1, 0.5f)).x;
        seen[1] = read_imagef(b, t, (float2)(1, 0.5f)).x;
    })";

constexpr const char* cuda_kernels = R"(
    #define X int(blockIdx.x * blockDim.x + threadIdx.x)
    #define Y int(blockIdx.y * blockDim.y + threadIdx.y)
    #define Z int(blockIdx.z * blockDim.z + threadIdx.z)
    using Texture = cudaTextureObject_t;
    using Surface = cudaSurfaceObject_t;
    __global__ void roll(Texture from, Surface to) {
        const int w = gridDim.x * blockDim.x, h = gridDim.y * blockDim.y;
        surf2Dwrite(3 * tex2D<unsigned>(from, (X + 1) % w, Y) + tex2D<unsigned>(from, X, (Y + 1) % h) + 1,
                    to, 4 * X, Y);
    }
    __global__ void dab(unsigned value, Surface to) { surf2Dwrite(value, to, 4 * X, 1); }
    __global__ void bump(unsigned by, unsigned* x) { x[X] += by; }
    __global__ void total(const unsigned* x, unsigned* sum) { atomicAdd(sum, x[X]); }
    __global__ void roll3(Texture from, Surface to) {
        surf3Dwrite(tex3D<unsigned>(from, X, Y, (Z + 1) % (gridDim.z * blockDim.z)) + 1, to, 4 * X, Y, Z);
    }
    __global__ void layers(Texture from, Surface to) {
        surf2DLayeredwrite(tex2DLayered<unsigned>(from, X, Y, (Z + 1) % (gridDim.z * blockDim.z)) + 1, to, 4 * X, Y, Z);
    }
    __global__ void line(Texture from, Surface to) { surf1Dwrite(tex1D<unsigned>(from, X) + 1, to, 4 * X); }
    __global__ void indexed(Texture from, unsigned* to) { to[X] = tex1Dfetch<unsigned>(from, X) + 1; }
    __global__ void look(Texture from, float x, float y, float4* seen) { *seen = tex2D<float4>(from, x, y); }
    __global__ void paint(Surface to) { surf2Dwrite(make_float4(X, Y, 0.5f, -1), to, 16 * X, Y); }
    __global__ void pair(Texture a, Texture b, float* seen) {
        seen[0] = tex2D<float>(a, 1, 0.5f);
        seen[1] = tex2D<float>(b, 1, 0.5f);
    })";

constexpr ImageFormat words{ImageChannels::r, ImageScalar::u32};
constexpr ImageFormat floats{ImageChannels::r, ImageScalar::f32};
constexpr ImageFormat colours{ImageChannels::rgba, ImageScalar::f32};
using Colour = std::array<float, 4>;

void roll_on_host(Tile<const Word> from, Tile<Word> to) {
    for (std::size_t y = 0; y < to.rows(); ++y) {
        for (std::size_t x = 0; x < to.cols(); ++x)
            to(y, x) = 3 * from(y, (x + 1) % to.cols()) + from((y + 1) % to.rows(), x) + 1;
    }
}

Words rolled(const Words& from, std::size_t width) {
    Words to(from.size());
    const std::size_t height = from.size() / width;
    roll_on_host(tile(from, width, 0, 0, height, width), tile(to, width, 0, 0, height, width));
    return to;
}

struct Studio {
    explicit Studio(bool in_place = false, std::uint64_t memory = 64 << 20, bool checks = false)
        : manager({.cpu_workers = 2,
                   .devices = kernel_languages() == "cuda" ? "cuda" : "",
                   .device_memory = memory,
                   .zero_copy = in_place,
                   .check = checks}) {
        int command = Roll;
        for (const char* name :
             {"roll", "dab", "bump", "total", "roll3", "layers", "line", "indexed", "look", "paint", "pair"}) {
            const bool is_cuda = kernel_languages() == "cuda" || (kernel_languages() == "mixed" && command % 2 == 0);
            manager.gpu_register_source(command++, is_cuda ? cuda_kernels : opencl_kernels, name);
        }
        manager.register_task(Roll, roll_on_host);
    }

    template <class... Arguments>
    HTask task(Command command, const Extent& range, const Arguments&... arguments) {
        return manager.create_task(command, arguments...).NDrange(range).set_cpu(gpu(0));
    }
    HTask roll(const auto& from, auto&& to, const Extent& size) {
        return task(Roll, size, image(in(from), size, words), image(overwrite(to), size, words));
    }
    template <class... Arguments>
    std::string refusal(Command command, const Arguments&... arguments) {
        return message_of<ArgumentError>([&] { task(command, {1}, arguments...).spawn().wait(); });
    }

    TaskManager manager;
};

/// Random tasks on the quarters of one Buffer, as images of several shapes and as plain words, beside a serial model.
class RandomProgram {
public:
    RandomProgram(Studio& studio, std::uint64_t seed) : studio_(studio), dice_(seed) {}

    void run() {
        for (int round = 0; round < 30; ++round) {
            if (dice_.one_in(5)) {
                const Recording recording = studio_.manager.record([&] { add_steps(4); });
                for (int replay = 0; replay < 3; ++replay) {
                    recording.spawn();
                    for (const auto& step : steps_) step();
                }
            } else {
                add_steps(1 + dice_.below(6));
                for (const auto& step : steps_) step();
            }
            steps_.clear();
            if (dice_.one_in(3)) look();
        }
        REQUIRE(contents(buffer_) == model_);
        REQUIRE(contents(sum_) == Words{model_sum_});
    }

private:
    static constexpr std::size_t part = 256;

    void add_steps(std::size_t count) {
        for (std::size_t i = 0; i < count; ++i) {
            const std::size_t from = part * dice_.below(4);
            const std::size_t to = (from + part * (1 + dice_.below(3))) % model_.size();
            switch (dice_.below(8)) {
            case 0: add_dab(to); break;
            case 1: add_bumps(); break;
            case 2: add_total(from + dice_.below(part / 2)); break;
            case 3: add_copy(from, to); break;
            case 4: add_roll_of_tiles(from, to); break;
            default: add_roll(from, to);
            }
        }
    }

    void add_roll(std::size_t from, std::size_t to) {
        const std::size_t width = dice_.one_in(4) ? 32 : 16;
        const std::size_t count = dice_.one_in(4) ? part / 2 : part;
        if (count != part) to += 4 * dice_.below(32);
        studio_.roll(buffer_.slice(from, count), buffer_.slice(to, count), {width, count / width}).spawn();
        steps_.emplace_back([=, this] {
            std::ranges::copy(rolled({&model_[from], &model_[from] + count}, width), &model_[to]);
        });
    }

    void add_roll_of_tiles(std::size_t from, std::size_t to) {
        const auto cut = [](auto&& all, std::size_t first) { return tile(all, 16, first / 16 + 1, 3, 8, 8); };
        studio_.task(Roll, {8, 8}, image(in(cut(buffer_, from)), words), image(overwrite(cut(buffer_, to)), words))
            .spawn();
        steps_.emplace_back([=, this] { roll_on_host(cut(model_, from), cut(model_, to)); });
    }

    void add_dab(std::size_t to) {
        const Word value = dice_.word();
        studio_.task(Dab, {16}, value, image(inout(buffer_.slice(to, part)), {16, 16}, words)).spawn();
        steps_.emplace_back([=, this] { std::fill_n(&model_[to + 16], 16, value); });
    }

    /// They fuse, and the first is the smallest.
    void add_bumps() {
        std::size_t first = dice_.below(model_.size() / 2);
        for (const std::size_t count : {8, 8, 8, 200, 8}) {
            studio_.task(Bump, {8}, 5U, inout(buffer_.slice(first, count))).spawn();
            studio_.task(Bump, {count}, 7U, inout(buffer_.slice(first + part, count))).spawn();
            steps_.emplace_back([=, this] {
                for (std::size_t i = 0; i < 8; ++i) model_[first + i] += 5;
                for (std::size_t i = 0; i < count; ++i) model_[first + part + i] += 7;
            });
            first += count;
        }
    }

    void add_total(std::size_t from) {
        studio_.task(Total, {part / 2}, in(buffer_.slice(from, part / 2)), reduce(sum_, std::plus(), 0U)).spawn();
        steps_.emplace_back(
            [=, this] { model_sum_ = std::accumulate(&model_[from], &model_[from] + part / 2, model_sum_); });
    }

    void add_copy(std::size_t from, std::size_t to) {
        studio_.manager.create_copy(buffer_.slice(from + 1, 99), buffer_.slice(to + 7, 99)).spawn();
        steps_.emplace_back([=, this] { std::copy_n(&model_[from + 1], 99, &model_[to + 7]); });
    }

    void look() {
        const std::size_t first = dice_.below(model_.size() - 100);
        REQUIRE(contents(buffer_.slice(first, 100)) == Words(&model_[first], &model_[first + 100]));
        if (dice_.one_in(2)) buffer_.slice(first, 100).write()[50] = model_[first + 50] = dice_.word();
    }

    Studio& studio_;
    Dice dice_;
    Words model_ = Words(4 * part);
    Word model_sum_ = 0;
    Buffer<Word> buffer_ = studio_.manager.allocate<Word>(model_.size());
    Buffer<Word> sum_ = studio_.manager.allocate<Word>(1);
    std::vector<std::function<void()>> steps_; ///< What the tasks just added do to the model.
};

} // namespace

TEST_CASE("image(), sampler() and symbol() refuse what could not be one") {
    Words x(12);
    std::vector<float> y(12);
    const auto refusal = [](auto make) { return message_of<UsageError>(make); };
    CHECK_HOLDS(refusal([&] { image(in(x), {4, 4}, words); }), "{4, 4} pixels of r u32 takes 16 unsigned int");
    CHECK_HOLDS(refusal([&] { image(in(x), words); }), "needs a size");
    CHECK_HOLDS(refusal([&] { image(in(tile(x, 4, 0, 0, 2, 2)), {2, 2}, words); }), "has its own size");
    CHECK_HOLDS(refusal([&] { image(in(tile(y, 6, 0, 0, 2, 6)), colours); }), "whole pixels");
    CHECK_HOLDS(refusal([&] { image(in(x), {3, 16}, {ImageChannels::r, ImageScalar::u8}); }), "rows of 3 bytes");
    CHECK_HOLDS(refusal([&] { image(in(x), {4, 3}, floats); }), "cannot hold pixels of r f32");
    CHECK_HOLDS(refusal([&] { image(in(y), {4, 3}, words); }), "cannot hold pixels of r u32");
    CHECK_HOLDS(refusal([&] { image(in(x.data(), 0), {0, 3}, words); }), "at least one pixel");
    CHECK_HOLDS(refusal([&] { image(in(x), {-4, -3}, words); }), "negative");
    CHECK_HOLDS(refusal([&] { image(in(x), {SIZE_MAX, 3}, words); }), "more than any memory");
    CHECK_HOLDS(refusal([&] { image(scratch<Word>(4), {2, 2}, words); }), "takes the result of in()");
    CHECK_HOLDS(refusal([&] { symbol("x", image(in(x), {12}, words)); }), "already");
    CHECK_HOLDS(refusal([&] { symbol("", in(x)); }), "needs the name");
    CHECK_HOLDS(refusal([] { sampler(ImageFilter::linear, ImageEdge::repeat); }), "only with");
}

TEST_CASE("a CPU function takes images, samplers and symbols as ranges and values") {
    TaskManager manager({.cpu_workers = 1, .devices = "none"});
    const Words x = counting(24);
    const auto look = [](Box<const Word> whole, Tile<const Word> rows, std::span<const Word> table, ImageSampler how,
                         std::span<Word> seen) {
        std::ranges::copy(std::array{whole(1, 2, 1), rows(5, 1), table[3], Word(how.edge() == ImageEdge::border)},
                          seen.begin());
    };
    Words seen(4);
    const auto volume = image(in(x), {4, 3, 2}, words);
    const Arguments arguments(volume, volume, symbol("table", in(x)), sampler({}, ImageEdge::border), inout(seen));
    manager.create_task(look, arguments).spawn().wait();
    CHECK(seen == Words{21, 21, 3, 1});

    const auto overlap = [&] { manager.create_task([](SchedTask&) {}, symbol("x", in(seen)), inout(seen)).spawn(); };
    CHECK_HOLDS(message_of<ArgumentError>(overlap), "argument 1 is a symbol, so it cannot share written bytes");
}

TEST_CASE("kernels read and write images of every kind", "[device][portable]") {
    const int way = GENERATE(0, 1, 2);
    Studio studio(way == 1, 64 << 20, way == 2);
    const Words x = counting(5 * 3 * 4, 100);
    Words y(x.size());

    studio.roll(x, y, {5, 12}).spawn().wait();
    CHECK(y == rolled(x, 5));
    Words expected = y;
    std::fill_n(&expected[5], 5, 9);
    studio.task(Dab, {5}, 9U, image(inout(y), {5, 12}, words)).spawn().wait();
    CHECK(y == expected);

    expected = counting(x.size(), 101);
    studio.task(Line, {60}, image(in(x), {60}, words), image(overwrite(y), {60}, words)).spawn().wait();
    CHECK(std::exchange(y, Words(60)) == expected);
    if (studio.manager.devices().front().platform == "Portable Computing Language") {
        CHECK_HOLDS(studio.refusal(Indexed, image(in(x), {60}, words), inout(y)), "1-D indexed images it has none");
    } else {
        studio.task(Indexed, {60}, image(in(x), {60}, words), overwrite(y)).spawn().wait();
        CHECK(std::exchange(y, Words(60)) == expected);
    }

    std::rotate(expected.begin(), expected.begin() + 15, expected.end());
    for (const Command command : {Roll3, Layers}) {
        const Extent size{5, 3, 4};
        studio.task(command, size, image(in(x), size, words), image(overwrite(y), size, words)).spawn().wait();
        CHECK(std::exchange(y, Words(60)) == expected);
    }

    std::vector<Colour> painted(6);
    studio.task(Paint, {3, 2}, image(overwrite(painted), {3, 2}, colours)).spawn().wait();
    CHECK(painted[5] == Colour{2, 1, 0.5F, -1});
}

TEST_CASE("tiles and boxes are images, with a timeout too", "[device][portable]") {
    Studio studio(GENERATE(false, true));
    const bool is_guarded = GENERATE(false, true);
    const auto run = [&](HTask task) {
        if (is_guarded) task.set_timeout(std::chrono::minutes(1));
        task.spawn().wait();
    };
    const Words x = counting(6 * 5 * 4);
    Words y(x.size());
    Words expected = y;

    const auto cut = [](auto& all) { return pitched(tile(all, 6, 2, 1, 7, 4)); };
    run(studio.task(Roll, {4, 7}, image(in(cut(x)), words), image(overwrite(cut(y)), words)));
    roll_on_host(cut(x), cut(expected));
    CHECK(y == expected);

    const auto block = [](auto& all) { return box(all, {6, 5, 4}, {1, 1, 1}, {3, 2, 2}); };
    run(studio.task(Roll3, {3, 2, 2}, image(in(block(x)), words), image(overwrite(block(y)), words)));
    for (std::size_t i = 0; i < 12; ++i)
        block(expected)(i % 3, i / 3 % 2, i / 6) = block(x)(i % 3, i / 3 % 2, 1 - i / 6) + 1;
    CHECK(y == expected);
}

TEST_CASE("each task reads an image by its own sampler", "[device][portable]") {
    Studio studio;
    const std::vector<Colour> pixels{{2, 2, 2, 2}, {4, 4, 4, 4}, {6, 6, 6, 6}, {8, 8, 8, 8}};
    struct Case {
        ImageSampler how;
        float x;
        float expected;
    };
    using enum ImageFilter;
    const auto normalized = ImageCoordinates::normalized;
    const std::array cases{Case{sampler(), 1.25F, 4},
                           Case{sampler(linear), 1.25F, 3.5F},
                           Case{sampler(), 9, 8},
                           Case{sampler(nearest, ImageEdge::border), 9, 0},
                           Case{sampler(nearest, ImageEdge::clamp, normalized), 0.625F, 6},
                           Case{sampler(nearest, ImageEdge::repeat, normalized), 1.125F, 2},
                           Case{sampler(nearest, ImageEdge::mirror, normalized), 1.375F, 6}};
    constexpr std::size_t tasks = 20 * cases.size();
    std::vector<Colour> seen(tasks);
    const auto flood = [&] {
        Gate open;
        const HTask gate = studio.manager.create_task([&] { open.pass(); }).spawn();
        for (std::size_t i = 0; i < tasks; ++i) {
            const Case& one = cases[i % cases.size()];
            studio.task(Look, {1}, image(in(pixels), {4, 1}, colours), one.how, one.x, 0.5F, overwrite(seen[i]))
                .wait_for(gate)
                .spawn();
        }
        open.open();
        studio.manager.wait_all();
        for (std::size_t i = 0; i < tasks; ++i)
            CHECK(std::exchange(seen[i], {-1})[0] == cases[i % cases.size()].expected);
    };
    flood();
    const std::uint64_t before = studio.manager.stats().launches;
    flood();
    // Those with one image and one sampler fuse.
    CHECK(studio.manager.stats().launches - before < tasks / 2);

    const std::vector<float> grey{2, 4};
    const std::vector<std::uint8_t> bytes{0, 255};
    std::array<float, 2> both{};
    studio
        .task(Pair, {1}, image(in(grey), {2, 1}, floats), sampler(linear),
              image(in(bytes), {2, 1}, {ImageChannels::r, ImageScalar::unorm8}), sampler(), overwrite(both))
        .spawn()
        .wait();
    CHECK(both == std::array<float, 2>{3, 1});
}

TEST_CASE("a chain of image kernels copies nothing between its links, even across waits", "[device][portable]") {
    Studio studio;
    Words expected = counting(64 * 32);
    const std::uint64_t bytes = expected.size() * sizeof(Word);
    Buffer<Word> from = studio.manager.allocate<Word>(expected.size());
    Buffer<Word> to = studio.manager.allocate<Word>(expected.size());
    const Buffer<Word> other = studio.manager.allocate<Word>(64);
    std::ranges::copy(expected, from.write().begin());
    for (int link = 0; link < 20; ++link, std::swap(from, to)) {
        HTask task = studio.roll(from, to, {64, 32}).spawn();
        for (std::size_t i = 0; i < 8; ++i) studio.task(Bump, {8}, 1U, inout(other.slice(8 * i, 8))).spawn();
        if (link % 3 == 0) task.wait();
        if (link == 0) studio.manager.wait_all();
        expected = rolled(expected, 64);
    }
    CHECK(contents(from) == expected);
    const Stats stats = studio.manager.stats();
    CHECK(stats.bytes_uploaded == bytes);
    CHECK(stats.bytes_downloaded == bytes);
    CHECK(stats.bytes_copied == 2 * bytes);
}

TEST_CASE("a copy with a count takes what a kernel has written to an image", "[device][portable]") {
    Studio studio;
    const Words x = counting(64);
    const Buffer<Word> y = studio.manager.allocate<Word>(x.size());
    const Buffer<Word> count = studio.manager.allocate<Word>(1);
    Words first(x.size());
    studio.task(Bump, {1}, 10U, inout(count)).spawn();
    studio.roll(x, y, {8, 8}).spawn();
    studio.manager.create_copy(y, first, in(count)).spawn().wait();
    Words expected = rolled(x, 8);
    std::fill(expected.begin() + 10, expected.end(), 0);
    CHECK(first == expected);
}

TEST_CASE("images and plain ranges on the same bytes keep the serial order", "[device][portable]") {
    Studio studio(GENERATE(false, true));
    const std::uint64_t first = number_from("IMAGE_SEED", 1);
    for (std::uint64_t seed = first; seed < first + number_from("IMAGE_PROGRAMS", 6); ++seed) {
        CAPTURE(seed);
        RandomProgram(studio, seed).run();
        if (seed % 2 == 0) studio.manager.trim();
    }
}

TEST_CASE("more images than a device keeps stay right", "[device][portable]") {
    // The first has too many, and the second too large ones for its budget.
    const auto [count, rows] =
        GENERATE(std::pair<std::size_t, std::size_t>(300, 2), std::pair<std::size_t, std::size_t>(12, 2048));
    Studio studio(false, 2 << 20);
    std::vector<Buffer<Word>> all;
    std::vector<Words> expected;
    const auto height_of = [rows = rows](std::size_t i) { return rows * (1 + i % 2); };
    for (std::size_t i = 0; i < count; ++i) {
        expected.push_back(counting(32 * height_of(i), static_cast<Word>(i)));
        all.push_back(studio.manager.allocate<Word>(expected[i].size()));
        std::ranges::copy(expected[i], all[i].write().begin());
    }
    for (std::size_t step = 0; step < 2 * count; ++step) {
        const std::size_t from = step % count;
        const std::size_t to = (step + 2) % count;
        studio.roll(all[from], all[to], {32, height_of(from)}).spawn();
        expected[to] = rolled(expected[from], 32);
    }
    for (std::size_t i = 0; i < count; ++i) CHECK(contents(all[i]) == expected[i]);
}

TEST_CASE("an image that does not suit its kernel or its device is refused with the cause", "[device][portable]") {
    Studio studio;
    Words x(16);
    Words y(16);
    const auto input = image(in(x), {4, 4}, words);
    const auto output = image(overwrite(y), {4, 4}, words);
    studio.task(Roll, {4, 4}, input, output).spawn().wait();

    CHECK_HOLDS(studio.refusal(Roll, in(tile(x, 4, 0, 0, 4, 4)), output), "wrap a range in image()");
    CHECK_HOLDS(studio.refusal(Roll, input, image(in(y), {4, 4}, words)), "which it may write");
    CHECK_HOLDS(studio.refusal(Bump, 1U, output), "argument 2 is an image of {4, 4} pixels of r u32, but");
    CHECK_HOLDS(studio.refusal(Roll3, input, output), "whose size has 3 numbers");
    CHECK_HOLDS(studio.refusal(Roll, input, image(inout(x), {4, 4}, words)), "cannot share written bytes");

    // The specification does not allow this format.
    const std::string lacking =
        studio.refusal(Dab, 1U, image(inout(x), {2, 2}, {ImageChannels::bgra, ImageScalar::u32}));
    CHECK_HOLDS(lacking, "pixels of bgra u32, but the device lacks that format. For 2-D images it has r: ");
    CHECK_HOLDS(lacking, "; rgba: unorm8, ");
    const Words wide(1 << 20);
    CHECK_HOLDS(studio.refusal(Roll, image(in(wide), {wide.size(), 1}, words), output), "largest 2-D image is {");

    studio.task(Roll, {4, 4}, input, output).spawn().wait();
}

TEST_CASE("a CUDA texture must give what its kernel reads", "[.cuda]") {
    Studio studio;
    Words x(16);
    Words y(16);
    const auto input = image(in(x), {4, 4}, words);
    const auto output = image(overwrite(y), {4, 4}, words);
    const ImageFormat scaled{ImageChannels::rgba, ImageScalar::unorm8};
    CHECK_HOLDS(studio.refusal(Roll, image(in(x), {4, 4}, scaled), output), "reads integers");
    CHECK_HOLDS(studio.refusal(Look, input, 0.0F, 0.0F, scratch<Colour>(1)), "reads floats");
    CHECK_HOLDS(studio.refusal(Roll, input, sampler(ImageFilter::linear), output), "its sampler is linear");
    CHECK_HOLDS(studio.refusal(Dab, 1U, output, sampler()), "it is for no texture");
}

} // namespace image_test

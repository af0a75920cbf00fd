// A Cluster's kernel takes pitched tiles, scratch memory, an offset, images and symbols.

#include "Cases.h"

namespace test {

namespace {

void run_image_forms(Cluster& cluster) {
    using namespace ceria;
    constexpr ImageFormat format{ImageChannels::r, ImageScalar::i32};
    cluster.manager().gpu_register_source(
        1, R"(kernel void k(read_only image2d_t x, constant int* add, write_only image2d_t y) {
        const int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagei(y, at, read_imagei(x, at.yx) + add[1]);
    })",
        "k");
    const auto x = cluster.allocate<int>(16, mpi::cyclic(4));
    const auto y = cluster.allocate<int>(32, mpi::cyclic(16));
    std::vector<int> whole(x.size());
    std::iota(whole.begin(), whole.end(), 0);
    cluster.scatter(whole, x);
    for (const std::size_t half : {0, 1}) {
        cluster
            .create_task(1, image(in(x), {4, 4}, format), symbol("add", in(x.slice(8 * half, 2))),
                         image(overwrite(tile(y, 4, 4 * half, 0, 4, 4)), format))
            .NDrange({4, 4})
            .spawn();
    }
    const std::vector<int> result = cluster.all_gather(y);
    for (int i = 0; i < 32; ++i) check(result[i] == i % 4 * 4 + i / 4 % 4 + i / 16 * 8 + 1);
}

} // namespace

void run_kernel_forms() {
    using namespace ceria;
    Cluster cluster;
    constexpr std::size_t ld = 8;
    cluster.manager().gpu_register_source(0, R"(kernel void k(global const int* x, global int* own, global int* y) {
        const size_t at = (get_global_id(1) - get_global_offset(1)) * 8 + get_global_id(0);
        own[at] = x[at] + x[at + 8];
        y[at] = own[at] + 1000 * get_global_id(1);
    })",
                                          "k");
    const auto x = cluster.allocate<int>(5 * ld, mpi::cyclic(ld));
    const auto y = cluster.allocate<int>(4 * ld, mpi::cyclic(2 * ld));
    std::vector<int> whole(x.size());
    std::iota(whole.begin(), whole.end(), 0);
    cluster.scatter(whole, x);
    for (const std::size_t row : {0, 2}) {
        cluster
            .create_task(0, in(pitched(tile(x, ld, row, 1, 3, 4))), scratch<int>(2 * ld),
                         overwrite(pitched(tile(y, ld, row, 1, 2, 4))))
            .NDrange({4, 2}, {}, {0, row})
            .spawn();
    }
    const std::vector<int> result = cluster.all_gather(y);
    for (std::size_t i = 0; i < result.size(); ++i) {
        const bool is_written = i % ld >= 1 && i % ld <= 4;
        check(result[i] == static_cast<int>(is_written ? 2 * i + ld + 1000 * (i / ld) : 0));
    }
    run_image_forms(cluster);
}

} // namespace test

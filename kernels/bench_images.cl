// The kernel of the benchmark images. It does little but move pixels, so any copy of them would show.

kernel void shift(read_only image2d_t from, write_only image2d_t to) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(to, at, read_imageui(from, (at + 1) % get_image_dim(from)) + 1);
}

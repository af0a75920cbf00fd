// Counts the lines and words of one chunk of text, as if white space came before it.
//
// Each work-group of GROUP_ITEMS items takes GROUP_BYTES of the chunk and writes one pair of lines and words, so a
// small chunk is one group and a large one fills the device. Both macros come from the host's options.

#if GROUP_BYTES >= 65536 || GROUP_BYTES / GROUP_ITEMS / 16 > 127
#error "A group's counts must fit in 16 bits, and a lane's in a char."
#endif

// True is 1 for a scalar and -1 in each lane of a vector.
#define IS_SPACE(c) (((c) == (uchar)' ') | (((c) >= (uchar)'\t') & ((c) <= (uchar)'\r')))

uint sum_of_lanes(char16 lanes) {
    const ushort8 eight = convert_ushort8(lanes.lo) + convert_ushort8(lanes.hi);
    const ushort4 four = eight.lo + eight.hi;
    return four.x + four.y + four.z + four.w;
}

kernel void word_count(global const uchar* text, uint size, global uint* counts) {
    local uint partial[GROUP_ITEMS]; // Words in the high half, lines in the low one.

    const uint item = get_local_id(0);
    const uint group = get_group_id(0);
    const uint end = min(size, (group + 1) * GROUP_BYTES);

    // Neighbouring items read neighbouring vectors, which a GPU merges into wide loads.
    char16 lines = 0;
    char16 words = 0;
    uint at = group * GROUP_BYTES + item * 16;
    for (; at + 16 <= end; at += GROUP_ITEMS * 16) {
        const uchar16 bytes = vload16(0, text + at);
        const uchar first = at == 0 ? ' ' : text[at - 1];
        const uchar16 before = (uchar16)(first, bytes.s012, bytes.s3456, bytes.s789abcde);
        lines -= bytes == (uchar)'\n';
        words -= IS_SPACE(before) & ~IS_SPACE(bytes);
    }
    uint sum = sum_of_lanes(words) << 16 | sum_of_lanes(lines);

    // At most one item is left with a part of a vector.
    for (; at < end; ++at) {
        const uchar before = at == 0 ? ' ' : text[at - 1];
        sum += (IS_SPACE(before) && !IS_SPACE(text[at])) << 16 | (text[at] == '\n');
    }

    partial[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        uint total = 0;
        for (uint i = 0; i < GROUP_ITEMS; ++i) total += partial[i];
        counts[2 * group] = total & 0xffff;
        counts[2 * group + 1] = total >> 16;
    }
}

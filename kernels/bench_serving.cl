// The kernels of the serving benchmarks. The first three answer a request with a hash of each word of its text. Their
// serial twin is in problems/Requests.cc.

#define GROUP 256
#define NO_WORD 0u
#define BAD_WORD 2u // Hashes are odd.

kernel void mark_words(uint bytes, global const uchar* text, global uchar* starts) {
    const uint i = get_global_id(0);
    if (i < bytes) starts[i] = text[i] != ' ' && (i == 0 || text[i - 1] == ' ');
}

// A word that has the byte 255 is bad.
kernel void hash_words(uint bytes, global const uchar* text, global const uchar* starts, global uint* hashes) {
    const uint i = get_global_id(0);
    if (i >= bytes) return;
    uint hash = NO_WORD;
    if (starts[i]) {
        bool is_bad = false;
        hash = 2166136261u;
        for (uint at = i; at < bytes && text[at] != ' '; ++at) {
            is_bad |= text[at] == 255;
            hash = (hash ^ text[at]) * 16777619u;
        }
        hash = is_bad ? BAD_WORD : hash | 1u;
    }
    hashes[i] = hash;
}

// One work-group moves the hashes together, in order. `counts` gets the numbers of good words and of bad ones.
kernel void keep_hashes(uint bytes, global const uint* hashes, global uint* kept, global uint* counts) {
    local uint good[GROUP];
    local uint bad[GROUP];
    const uint own = get_local_id(0), share = (bytes + GROUP - 1) / GROUP;
    const uint first = own * share, end = min(first + share, bytes);
    uint own_good = 0, own_bad = 0;
    for (uint i = first; i < end; ++i) {
        own_good += hashes[i] & 1u;
        own_bad += hashes[i] == BAD_WORD;
    }
    good[own] = own_good;
    bad[own] = own_bad;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own == 0) {
        uint all_good = 0, all_bad = 0;
        for (uint i = 0; i < GROUP; ++i) {
            const uint next = good[i];
            good[i] = all_good;
            all_good += next;
            all_bad += bad[i];
        }
        counts[0] = all_good;
        counts[1] = all_bad;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint place = good[own];
    for (uint i = first; i < end; ++i) {
        if (hashes[i] & 1u) kept[place++] = hashes[i];
    }
}

// As `churn` of bench.cl, in place.
kernel void churn_in_place(uint rounds, global uint* data) {
    const uint i = get_global_id(0);
    uint value = data[i];
    for (uint round = 0; round < rounds; ++round) value = value * 1664525u + 1u;
    data[i] = value;
}

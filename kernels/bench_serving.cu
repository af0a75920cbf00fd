// The kernels of bench_serving.cl, which describes them, for CUDA.

#define GROUP 256
#define NO_WORD 0u
#define BAD_WORD 2u // Hashes are odd.

__global__ void mark_words(unsigned bytes, const unsigned char* text, unsigned char* starts) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < bytes) starts[i] = text[i] != ' ' && (i == 0 || text[i - 1] == ' ');
}

__global__ void hash_words(unsigned bytes, const unsigned char* text, const unsigned char* starts, unsigned* hashes) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= bytes) return;
    unsigned hash = NO_WORD;
    if (starts[i]) {
        bool is_bad = false;
        hash = 2166136261u;
        for (unsigned at = i; at < bytes && text[at] != ' '; ++at) {
            is_bad |= text[at] == 255;
            hash = (hash ^ text[at]) * 16777619u;
        }
        hash = is_bad ? BAD_WORD : hash | 1u;
    }
    hashes[i] = hash;
}

__global__ void keep_hashes(unsigned bytes, const unsigned* hashes, unsigned* kept, unsigned* counts) {
    __shared__ unsigned good[GROUP];
    __shared__ unsigned bad[GROUP];
    const unsigned own = threadIdx.x, share = (bytes + GROUP - 1) / GROUP;
    const unsigned first = own * share, end = min(first + share, bytes);
    unsigned own_good = 0, own_bad = 0;
    for (unsigned i = first; i < end; ++i) {
        own_good += hashes[i] & 1u;
        own_bad += hashes[i] == BAD_WORD;
    }
    good[own] = own_good;
    bad[own] = own_bad;
    __syncthreads();
    if (own == 0) {
        unsigned all_good = 0, all_bad = 0;
        for (unsigned i = 0; i < GROUP; ++i) {
            const unsigned next = good[i];
            good[i] = all_good;
            all_good += next;
            all_bad += bad[i];
        }
        counts[0] = all_good;
        counts[1] = all_bad;
    }
    __syncthreads();
    unsigned place = good[own];
    for (unsigned i = first; i < end; ++i) {
        if (hashes[i] & 1u) kept[place++] = hashes[i];
    }
}

__global__ void churn_in_place(unsigned rounds, unsigned* data) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned value = data[i];
    for (unsigned round = 0; round < rounds; ++round) value = value * 1664525u + 1u;
    data[i] = value;
}

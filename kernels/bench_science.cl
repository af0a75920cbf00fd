// The kernels of the benchmarks halos, alignment, particles and lent-blocks. They compute with integers, so that every
// order of the sums gives the same bits.

// A box has `side` cells each way, and one layer of ghost cells around them.
int cell_at(int side, int x, int y, int z) {
    return (z * (side + 2) + y) * (side + 2) + x;
}

// The cell of this work item in the layer that lies at `depth` along `axis`.
int cell_in_layer(int side, int axis, int depth) {
    const int first = get_global_id(0) + 1;
    const int second = get_global_id(1) + 1;
    if (axis == 0) return cell_at(side, depth, first, second);
    return axis == 1 ? cell_at(side, first, depth, second) : cell_at(side, first, second, depth);
}

kernel void relax(int side, global const uint* old, global uint* next) {
    const int at = cell_at(side, get_global_id(0) + 1, get_global_id(1) + 1, get_global_id(2) + 1);
    const int row = side + 2;
    const int plane = row * row;
    next[at] = old[at] + 2 * old[at - 1] + 3 * old[at + 1] + 5 * old[at - row] + 7 * old[at + row] +
               11 * old[at - plane] + 13 * old[at + plane];
}

// The faces are the low and the high one of x, then of y, then of z.
kernel void gather_faces(int side, global const uint* box, global uint* faces) {
    const int own = get_global_id(1) * side + get_global_id(0);
    for (int face = 0; face < 6; ++face)
        faces[face * side * side + own] = box[cell_in_layer(side, face / 2, face % 2 ? side : 1)];
}

kernel void fill_ghosts(int side, global const uint* left, global const uint* right, global const uint* front,
                        global const uint* back, global const uint* below, global const uint* above, global uint* box) {
    const int own = get_global_id(1) * side + get_global_id(0);
    const uint ghosts[6] = {left[own], right[own], front[own], back[own], below[own], above[own]};
    for (int face = 0; face < 6; ++face) box[cell_in_layer(side, face / 2, face % 2 ? side + 1 : 0)] = ghosts[face];
}

// One square tile of a local alignment's scores, by a work-group with an item for each row. `top` is the row above,
// from the corner on, and `left` the column beside it. The cells of that, and the tile's rows, are `ld` apart.
void score_tile(global const uchar* down, global const uchar* across, global const int* top, global const int* left,
                int left_ld, global int* tile, int ld, global int* best) {
    const int side = get_local_size(0);
    const int row = get_local_id(0);
    int beside = left[row * left_ld];
    int corner = row == 0 ? top[0] : left[(row - 1) * left_ld];
    int most = 0;
    for (int col = -row; col < 2 * side - 1 - row; ++col) {
        if (col >= 0 && col < side) {
            const int above = row == 0 ? top[col + 1] : tile[(row - 1) * ld + col];
            beside = max(max(corner + (down[row] == across[col] ? 3 : -2), 0), max(above, beside) - 2);
            tile[row * ld + col] = beside;
            most = max(most, beside);
            corner = above;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    atomic_max(best, most);
}

kernel void align_packed(global const uchar* down, global const uchar* across, global const int* top,
                         global const int* left, global int* tile, global int* best) {
    score_tile(down, across, top, left, 1, tile, get_local_size(0), best);
}

// `halo` is the tile with the row above and the column beside it.
kernel void align_pitched(global const uchar* down, global const uchar* across, int ld, global const int* halo,
                          global int* tile, global int* best) {
    score_tile(down, across, halo, halo + ld, ld, tile, ld, best);
}

// A work-group for each tile of one diagonal of tiles, from the row of tiles `first` down.
kernel void align_diagonal(global const uchar* down, global const uchar* across, int ld, global int* scores,
                           global int* best, int diagonal, int first) {
    const int row = (first + get_group_id(0)) * get_local_size(0);
    const int col = diagonal * get_local_size(0) - row;
    global int* halo = scores + row * ld + col;
    score_tile(down + row, across + col, halo, halo + ld, ld, halo + ld + 1, ld, best);
}

// The push on a particle from some others. A particle is three coordinates.
void add_pushes(global const uint* particle, global const uint* others, uint count, global uint* force) {
    uint3 sum = 0;
    for (uint other = 0; other < count; ++other) {
        const uint3 gap = vload3(0, particle) - vload3(other, others);
        sum += gap * ((gap.x * gap.x + gap.y * gap.y + gap.z * gap.z) >> 24);
    }
    vstore3(vload3(0, force) + sum, 0, force);
}

// A work item for each particle of either cell.
kernel void push_pair(uint count_a, uint count_b, global const uint* a, global const uint* b, global uint* force_a,
                      global uint* force_b) {
    const uint own = get_global_id(0);
    if (own < count_a) {
        add_pushes(a + 3 * own, b, count_b, force_a + 3 * own);
    } else if (own - count_a < count_b) {
        add_pushes(b + 3 * (own - count_a), a, count_a, force_b + 3 * (own - count_a));
    }
}

// A work item for each coordinate. It leaves the forces at zero for the next step.
kernel void move_cell(uint coordinates, global uint* cell, global uint* force) {
    const uint own = get_global_id(0);
    if (own >= coordinates) return;
    cell[own] += force[own];
    force[own] = 0;
}

// Stand-ins for the steps of a factorisation in blocks, with their ranges and none of their arithmetic.

kernel void block_factor(global uint* pivot) {
    pivot[get_global_id(0)] = pivot[get_global_id(0)] * 3 + 1;
}

kernel void block_solve(global const uint* pivot, global uint* block) {
    block[get_global_id(0)] = block[get_global_id(0)] * 5 + pivot[get_global_id(0)];
}

kernel void block_update(global const uint* left, global const uint* above, global uint* block) {
    block[get_global_id(0)] = block[get_global_id(0)] * 7 - left[get_global_id(0)] * above[get_global_id(0)];
}

// One iteration of conjugate gradients, preconditioned by the diagonal, is these four kernels in order. All but
// cg_conclude take a block of `rows` rows, with one work item for each, in groups of GROUP_ITEMS, a power of two.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

#ifndef GROUP_ITEMS
#define GROUP_ITEMS 256
#endif

// Status and State of examples/conjugate_gradient/Commands.h, which describes them.
enum { running, converged, out_of_iterations, not_positive, overflowed };
typedef struct {
    double rr, rz, beta, goal_rr;
    uint iterations_left, status;
} State;

// OpenCL 1.2 has no atomic sum of doubles.
void add_atomically(global double* sum, double term) {
    ulong expected;
    ulong found = 0;
    do {
        expected = found;
        found = atom_cmpxchg((volatile global ulong*)sum, expected, as_ulong(as_double(expected) + term));
    } while (found != expected);
}

// Adds the terms of a whole group to `sum`. Every item of the group must call it.
void add_group(global double* sum, double term, local double* terms) {
    const uint item = get_local_id(0);
    terms[item] = term;
    for (uint distance = GROUP_ITEMS / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < distance) terms[item] += terms[item + distance];
    }
    if (item == 0) add_atomically(sum, terms[0]);
}

// Sets q = A p and sums p . q. `p` is the whole vector, in which the block starts at row `first`. The other arrays are
// the block's own parts.
kernel void cg_multiply(uint first, uint rows, global const uint* starts, global const uint* columns,
                        global const double* values, global const double* p, global double* q, global double* pq) {
    local double terms[GROUP_ITEMS];
    const uint row = get_global_id(0);
    double term = 0;
    if (row < rows) {
        const uint end = starts[row + 1] - starts[0];
        double product = 0;
        for (uint i = starts[row] - starts[0]; i < end; ++i) product += values[i] * p[columns[i]];
        q[row] = product;
        term = p[first + row] * product;
    }
    add_group(pq, term, terms);
}

// Moves x along p, updates the residual r, and sums r . r and r . z.
kernel void cg_advance(uint rows, global const State* state, global const double* pq, global const double* diagonal,
                       global const double* p, global const double* q, global double* x, global double* r,
                       global double* rr_and_rz) {
    local double rr_terms[GROUP_ITEMS];
    local double rz_terms[GROUP_ITEMS];
    const uint row = get_global_id(0);
    double rr = 0;
    double rz = 0;
    if (row < rows && state->status == running && *pq > 0) {
        const double alpha = state->rz / *pq;
        const double residual = r[row] - alpha * q[row];
        x[row] += alpha * p[row];
        r[row] = residual;
        rr = residual * residual;
        rz = residual * (residual / diagonal[row]);
    }
    add_group(rr_and_rz, rr, rr_terms);
    add_group(rr_and_rz + 1, rz, rz_terms);
}

uint status_after(global const State* state, double pq) {
    if (pq <= 0) return not_positive;
    if (!isfinite(pq) || !isfinite(state->rr)) return overflowed;
    if (state->rr <= state->goal_rr) return converged;
    return state->iterations_left == 0 ? out_of_iterations : running;
}

// One work item takes the sums into the state, decides whether to go on, and clears them for the next iteration.
kernel void cg_conclude(global State* state, global double* pq, global double* rr_and_rz, global uint* goes_on) {
    if (state->status == running) {
        state->beta = rr_and_rz[1] / state->rz;
        state->rr = rr_and_rz[0];
        state->rz = rr_and_rz[1];
        --state->iterations_left;
        state->status = status_after(state, *pq);
    }
    *pq = rr_and_rz[0] = rr_and_rz[1] = 0;
    *goes_on = state->status == running;
}

// Sets the next direction, p = z + beta p.
kernel void cg_turn(uint rows, global const State* state, global const double* diagonal, global const double* r,
                    global double* p) {
    const uint row = get_global_id(0);
    if (row < rows && state->status == running) p[row] = r[row] / diagonal[row] + state->beta * p[row];
}

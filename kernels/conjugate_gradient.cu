// The kernels of conjugate_gradient.cl, which describes them. A block has GROUP_ITEMS threads, a power of two.

#ifndef GROUP_ITEMS
#define GROUP_ITEMS 256
#endif

// As in examples/conjugate_gradient/Commands.h, which describes them.
enum class Status : unsigned { running, converged, out_of_iterations, not_positive, overflowed };
struct State {
    double rr, rz, beta, goal_rr;
    unsigned iterations_left;
    Status status;
};

__device__ unsigned own_row() {
    return blockIdx.x * GROUP_ITEMS + threadIdx.x;
}

// Adds the terms of a whole block of threads to `sum`. Every thread of the block must call it.
__device__ void add_group(double* sum, double term, double* terms) {
    terms[threadIdx.x] = term;
    for (unsigned distance = GROUP_ITEMS / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (threadIdx.x < distance) terms[threadIdx.x] += terms[threadIdx.x + distance];
    }
    if (threadIdx.x == 0) atomicAdd(sum, terms[0]);
}

__global__ void cg_multiply(unsigned first, unsigned rows, const unsigned* starts, const unsigned* columns,
                            const double* values, const double* p, double* q, double* pq) {
    __shared__ double terms[GROUP_ITEMS];
    const unsigned row = own_row();
    double term = 0;
    if (row < rows) {
        const unsigned end = starts[row + 1] - starts[0];
        double product = 0;
        for (unsigned i = starts[row] - starts[0]; i < end; ++i) product += values[i] * p[columns[i]];
        q[row] = product;
        term = p[first + row] * product;
    }
    add_group(pq, term, terms);
}

__global__ void cg_advance(unsigned rows, const State* state, const double* pq, const double* diagonal, const double* p,
                           const double* q, double* x, double* r, double* rr_and_rz) {
    __shared__ double rr_terms[GROUP_ITEMS];
    __shared__ double rz_terms[GROUP_ITEMS];
    const unsigned row = own_row();
    double rr = 0;
    double rz = 0;
    if (row < rows && state->status == Status::running && *pq > 0) {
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

__device__ Status status_after(const State* state, double pq) {
    if (pq <= 0) return Status::not_positive;
    if (!isfinite(pq) || !isfinite(state->rr)) return Status::overflowed;
    if (state->rr <= state->goal_rr) return Status::converged;
    return state->iterations_left == 0 ? Status::out_of_iterations : Status::running;
}

__global__ void cg_conclude(State* state, double* pq, double* rr_and_rz, unsigned* goes_on) {
    if (state->status == Status::running) {
        state->beta = rr_and_rz[1] / state->rz;
        state->rr = rr_and_rz[0];
        state->rz = rr_and_rz[1];
        --state->iterations_left;
        state->status = status_after(state, *pq);
    }
    *pq = rr_and_rz[0] = rr_and_rz[1] = 0;
    *goes_on = state->status == Status::running;
}

__global__ void cg_turn(unsigned rows, const State* state, const double* diagonal, const double* r, double* p) {
    const unsigned row = own_row();
    if (row < rows && state->status == Status::running) p[row] = r[row] / diagonal[row] + state->beta * p[row];
}

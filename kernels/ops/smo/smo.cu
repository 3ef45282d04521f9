// Sequential minimal optimisation, with the second-order choice of Fan, Chen and Lin (2005).
//
// A row's coefficient lies between 0 and its bound, whose sign is its class. Its residual is that sign less its
// margin without the bias. A step moves an amount from one coefficient to another. It is done when no residual
// that could rise exceeds one that could fall by the tolerance.

// Makes a matrix of dot products, (size, size), the Gaussian kernel's. A block takes a row.
extern "C" __global__ void gaussian(float* __restrict__ matrix, const float* __restrict__ squares, int size) {
    float* row = matrix + (long long)blockIdx.x * size;
    for (int other = threadIdx.x; other < size; other += blockDim.x)
        row[other] = expf(-fmaxf(squares[blockIdx.x] + squares[other] - 2 * row[other], 0));
}

constexpr double NOTHING = -1e300;

struct Choice {
    double worth;
    int row;

    // A tie goes to the first row, so the result doesn't depend on the size of the block.
    __device__ void offer(double its_worth, int its_row) {
        if (its_worth > worth || (its_worth == worth && its_row < row)) worth = its_worth, row = its_row;
    }
    __device__ void across_warp() {
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            const double its_worth = __shfl_xor_sync(WHOLE_WARP, worth, distance);
            offer(its_worth, __shfl_xor_sync(WHOLE_WARP, row, distance));
        }
    }
    __device__ void across_block(Choice* scratch) {
        across_warp();
        if (threadIdx.x % WARP == 0) scratch[threadIdx.x / WARP] = *this;
        __syncthreads();
        *this = scratch[threadIdx.x % WARP % (blockDim.x / WARP)];
        across_warp();
    }
};

__device__ inline double curvature(float kernel) { return fmax(2.0 - 2.0 * kernel, 1e-12); }

// table: (pairs, 3), a pair's matrix, the start of its runs in the other arrays, and its count of rows.
// blockIdx.y is the pair, and blockIdx.x the run. A thread owns every blockDim.x-th row.
extern "C" __global__ void __launch_bounds__(1024)
optimise(const long long* __restrict__ table, const double* __restrict__ bounds, double* coefficients,
         double* residuals, int* done, double tolerance, int steps) {
    __shared__ Choice rising[WARP], falling[WARP];
    const float* __restrict__ matrix = (const float*)table[3 * blockIdx.y];
    const int size = table[3 * blockIdx.y + 2];
    const long long start = table[3 * blockIdx.y + 1] + (long long)blockIdx.x * size;
    bounds += start, coefficients += start, residuals += start;

    Choice up = {NOTHING, 0};
    for (int row = threadIdx.x; row < size; row += blockDim.x)
        if (coefficients[row] < fmax(bounds[row], 0.0)) up.offer(residuals[row], row);

    for (int step = 0; step < steps; ++step) {
        up.across_block(rising);
        const int first = up.row;
        const float* near_first = matrix + (long long)first * size;
        Choice down = {NOTHING, 0};
        bool violated = false;
#pragma unroll 4
        for (int row = threadIdx.x; row < size; row += blockDim.x) {
            const double gap = up.worth - residuals[row], bend = curvature(near_first[row]);
            if (gap > 0 && coefficients[row] > fmin(bounds[row], 0.0))
                violated |= gap >= tolerance, down.offer((float)(gap * gap) / (float)bend, row);
        }
        down.across_block(falling);
        const int second = down.row;
        const double ceiling = fmax(bounds[first], 0.0), headroom = ceiling - coefficients[first];
        const double ground = fmin(bounds[second], 0.0), legroom = coefficients[second] - ground;
        const double amount = fmin((up.worth - residuals[second]) / curvature(near_first[second]), fmin(headroom, legroom));
        if (!__syncthreads_or(violated)) {
            if (threadIdx.x == 0) done[blockIdx.y * gridDim.x + blockIdx.x] = 1;
            return;
        }
        const float* near_second = matrix + (long long)second * size;
        up = {NOTHING, 0};
#pragma unroll 4
        for (int row = threadIdx.x; row < size; row += blockDim.x) {
            const double residual = residuals[row] - amount * ((double)near_first[row] - near_second[row]);
            double own = coefficients[row];
            if (row == first) coefficients[row] = own = amount == headroom ? ceiling : own + amount;
            if (row == second) coefficients[row] = own = amount == legroom ? ground : own - amount;
            residuals[row] = residual;
            if (own < fmax(bounds[row], 0.0)) up.offer(residual, row);
        }
    }
}

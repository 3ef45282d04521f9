// target[sample, output] = sum over inputs of source[sample, input] * weights[input, output].
// cuBLAS can't be captured in a graph through CuPy, and its order of summation depends on the shape.
// Before the sample fade[0], the old weights have the share (fade[0] - sample) / fade[1].
//
// source, target: rings. weights, old_weights: (inputs, outputs). fade: (2), which may be in host memory.
// A block computes ROWS samples by WARP outputs. Its SLICES warps share the inputs between them, and
// their partial sums are added in a fixed order, so a sample's result is the same in any launch.

constexpr int ROWS = 8;
constexpr int SLICES = 8;
constexpr int TILE = WARP * SLICES;
static_assert(ROWS == SLICES, "each warp finishes one row");

// The result for sample `first + threadIdx.y`. Every thread of the block must call it.
__device__ inline float product(const float* __restrict__ source, const float* __restrict__ weights, long long first,
                                int rows, int output, int inputs, int outputs, int mask) {
    __shared__ __align__(16) float tile[TILE][ROWS];
    __shared__ float partial[SLICES][ROWS][WARP];
    const int thread = threadIdx.y * WARP + threadIdx.x;

    float sums[ROWS] = {};
    for (int base = 0; base < inputs; base += TILE) {
        float column[TILE / SLICES];
#pragma unroll
        for (int step = 0; step < TILE / SLICES; ++step) {
            const int input = base + step * SLICES + threadIdx.y;
            column[step] = input < inputs && output < outputs ? weights[(long long)input * outputs + output] : 0.0f;
        }
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            const bool inside = row < rows && base + thread < inputs;
            tile[thread][row] = inside ? source[ring_row(first + row, mask, inputs) + base + thread] : 0.0f;
        }
        __syncthreads();
#pragma unroll
        for (int step = 0; step < TILE / SLICES; ++step)
#pragma unroll
            for (int row = 0; row < ROWS; ++row)
                sums[row] = __fmaf_rn(tile[step * SLICES + threadIdx.y][row], column[step], sums[row]);
        __syncthreads();
    }

#pragma unroll
    for (int row = 0; row < ROWS; ++row) partial[threadIdx.y][row][threadIdx.x] = sums[row];
    __syncthreads();
    float sum = 0.0f;
    for (int slice = 0; slice < SLICES; ++slice) sum += partial[slice][threadIdx.y][threadIdx.x];
    return sum;
}

extern "C" __global__ void project(const float* __restrict__ source, float* __restrict__ target,
                                   const float* weights, const float* old_weights,
                                   const long long* __restrict__ fade, const long long* __restrict__ cursor,
                                   int inputs, int outputs, int mask, int samples) {
    // Asked for now and needed last, so that the trip across the bus hides behind the product.
    const long long fade_end = fade[0];
    const int output = blockIdx.y * WARP + threadIdx.x;
    const int rows = min(ROWS, samples - (int)blockIdx.x * ROWS);
    const long long first = *cursor + (long long)blockIdx.x * ROWS, sample = first + threadIdx.y;

    float sum = product(source, weights, first, rows, output, inputs, outputs, mask);
    if (first < fade_end) {
        const float old = product(source, old_weights, first, rows, output, inputs, outputs, mask);
        if (sample < fade_end) sum = __fmaf_rn((float)(fade_end - sample) / (float)fade[1], old - sum, sum);
    }
    if ((int)threadIdx.y < rows && output < outputs) target[ring_row(sample, mask, outputs) + output] = sum;
}

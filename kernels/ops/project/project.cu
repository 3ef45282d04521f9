// target[sample, output] = sum over inputs of source[sample, input] * weights[input, output].
// cuBLAS can't be captured in a graph through CuPy, and its order of summation depends on the shape.
// Before the sample fade[0], the old weights have the share (fade[0] - sample) / fade[1].
//
// source, target: rings. weights, old_weights: (inputs, outputs). fade: (2), which may be in host memory.
// A block computes ROWS samples by COLUMNS * WARP outputs. Each of its SLICES warps takes every SLICES-th input, and
// their sums are added in a fixed order, so a sample's result is the same in any launch and with any such shape.

#ifndef ROWS
#define ROWS 20
#define COLUMNS 4
#define STEPS 8  // Inputs that a thread loads ahead.
#endif

constexpr int SLICES = 8;
constexpr int TILE = STEPS * SLICES, THREADS = WARP * SLICES;
constexpr int SHARE = TILE * ROWS / THREADS;
static_assert(SHARE * THREADS == TILE * ROWS && ROWS % 4 == 0, "the threads load a tile evenly");

__shared__ __align__(16) float tile[TILE][ROWS];
__shared__ float partial[SLICES][ROWS][WARP];

// Calls `finish(row, output, sum)` once for each result of the block, always on the same thread.
template <typename Finish>
__device__ inline void product(const float* __restrict__ source, const float* __restrict__ weights, long long first,
                               int rows, int inputs, int outputs, int mask, Finish finish) {
    const int thread = threadIdx.y * WARP + threadIdx.x, first_output = blockIdx.y * COLUMNS * WARP + threadIdx.x;

    float next_weights[STEPS][COLUMNS], next_samples[SHARE];
    auto fetch = [&](int base) {
#pragma unroll
        for (int step = 0; step < STEPS; ++step)
#pragma unroll
            for (int column = 0; column < COLUMNS; ++column) {
                const int input = base + step * SLICES + threadIdx.y, output = first_output + column * WARP;
                next_weights[step][column] = input < inputs && output < outputs ? weights[input * outputs + output] : 0.0f;
            }
#pragma unroll
        for (int index = 0; index < SHARE; ++index) {
            const int row = (index * THREADS + thread) / TILE, input = base + thread % TILE;
            next_samples[index] = row < rows && input < inputs ? source[ring_row(first + row, mask, inputs) + input] : 0.0f;
        }
    };

    float sums[COLUMNS][ROWS] = {};
    fetch(0);
    for (int base = 0; base < inputs; base += TILE) {
        float own[STEPS][COLUMNS];
#pragma unroll
        for (int index = 0; index < STEPS * COLUMNS; ++index)
            own[index / COLUMNS][index % COLUMNS] = next_weights[index / COLUMNS][index % COLUMNS];
#pragma unroll
        for (int index = 0; index < SHARE; ++index) tile[thread % TILE][(index * THREADS + thread) / TILE] = next_samples[index];
        __syncthreads();
        if (base + TILE < inputs) fetch(base + TILE);
#pragma unroll
        for (int step = 0; step < STEPS; ++step)
#pragma unroll
            for (int row = 0; row < ROWS; ++row)
#pragma unroll
                for (int column = 0; column < COLUMNS; ++column)
                    sums[column][row] = __fmaf_rn(tile[step * SLICES + threadIdx.y][row], own[step][column], sums[column][row]);
        __syncthreads();
    }

#pragma unroll
    for (int column = 0; column < COLUMNS; ++column) {
#pragma unroll
        for (int row = 0; row < ROWS; ++row) partial[threadIdx.y][row][threadIdx.x] = sums[column][row];
        __syncthreads();
        const int output = first_output + column * WARP;
        for (int row = threadIdx.y; row < rows && output < outputs; row += SLICES) {
            float sum = 0.0f;
#pragma unroll
            for (int slice = 0; slice < SLICES; ++slice) sum += partial[slice][row][threadIdx.x];
            finish(row, output, sum);
        }
        __syncthreads();
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
project(const float* __restrict__ source, float* __restrict__ target, const float* weights, const float* old_weights,
        const long long* __restrict__ fade, const long long* __restrict__ cursor, int inputs, int outputs, int mask,
        int samples) {
    // Asked for now and needed last, so that the trip across the bus hides behind the product.
    const long long fade_end = fade[0];
    const int rows = min(ROWS, samples - (int)blockIdx.x * ROWS);
    const long long first = *cursor + (long long)blockIdx.x * ROWS;

    product(source, weights, first, rows, inputs, outputs, mask,
            [&](int row, int output, float sum) { target[ring_row(first + row, mask, outputs) + output] = sum; });
    if (first >= fade_end) return;
    const float length = fade[1];
    product(source, old_weights, first, rows, inputs, outputs, mask, [&](int row, int output, float old) {
        float& sum = target[ring_row(first + row, mask, outputs) + output];
        if (first + row < fade_end) sum = __fmaf_rn((float)(fade_end - first - row) / length, old - sum, sum);
    });
}

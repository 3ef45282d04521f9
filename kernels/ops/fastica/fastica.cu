// One iteration of FastICA, as a chain of launches that needs no host.
//
// white: (samples, RANK) in float16, with zeros that pad both sides. Every matrix is (RANK, RANK) in float32,
// with one component in a row. `expect` makes one pass over the data, and `gather` adds up its blocks' sums.
// Then the symmetric algorithm runs `straighten` several times and `conclude`, and deflation runs `deflate`.
// Once `Progress::done` is set, every kernel returns at once.
//
// float16 is enough for the pass: whitened data has unit variance, sums are float32, and rounding errors average
// out over the samples. The matrix is rounded alike in both terms of the update, so its error is of second order.

#ifndef RANK  // A multiple of 32 up to 128, and of 128 from there.
#define RANK 128
#define TILE 64     // Samples in shared memory at a time.
#define CONTRAST 0  // logcosh, exp or cube.
#endif

constexpr int SPAN = RANK < 128 ? RANK : 128;  // A block's share of the rows, and of the columns.
constexpr int SWEEP_WARPS = RANK <= 512 ? 16 : 8;

struct Progress {
    int done, converged, most_iterations;
    int row;  // The component that deflation is at, or -1 in the symmetric algorithm.
    int iterations;
};

__device__ inline unsigned pack_halves(float low, float high) {
    unsigned pair;
    asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(pair) : "f"(low), "f"(high));
    return pair;
}

__device__ inline float round_to_half(float value) {
    asm("{.reg .f16 a; cvt.rn.f16.f32 a, %0; cvt.f32.f16 %0, a;}" : "+f"(value));
    return value;
}

// Four 8 x 8 blocks of float16 from shared memory. Each lane names one row of one block.
template <bool TRANSPOSED>
__device__ inline void load_blocks(unsigned (&to)[4], const unsigned short* row) {
    const unsigned address = __cvta_generic_to_shared(row);
    if (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
}

// sum (16 x 8) += left (16 x 16) * right (16 x 8), on a warp's tensor core.
__device__ inline void multiply_add(float (&sum)[4], const unsigned (&left)[4], unsigned upper, unsigned lower) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(upper), "r"(lower));
#else
    for (int half = 0; half < 2; ++half)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(left[2 * half]), "r"(left[2 * half + 1]), "r"(half ? lower : upper));
#endif
}

// The contrast's derivative g, and the derivative of that.
__device__ inline float2 contrast(float source) {
    const float square = source * source;
    if (CONTRAST == 2) return make_float2(square * source, 3 * square);
    if (CONTRAST == 1) {
        const float bell = __expf(-square / 2);
        return make_float2(source * bell, (1 - square) * bell);
    }
    const float tanh = 1 - __fdividef(2, __expf(2 * fminf(source, 20)) + 1);
    return make_float2(tanh, 1 - tanh * tanh);
}

// products[block] = shrink * g(rotation * white') * white, and slopes[block] = the sum of g', over the block's tiles.
// A warp keeps 16 components in registers. The sources never leave them: the first product's result is laid out
// as the second one's operand. `shrink` keeps cubes within float16.
extern "C" __global__ void __launch_bounds__(2 * SPAN)
expect(const int4* __restrict__ white, const float* __restrict__ rotation, float* __restrict__ products,
       float* __restrict__ slopes, const Progress* progress, int samples, float shrink) {
    constexpr int THREADS = 2 * SPAN, VECTORS = RANK / 8, LOADS = TILE * VECTORS / THREADS;
    __shared__ __align__(16) unsigned short tile[TILE][RANK + 8];  // The padding spreads rows over the banks.
    const int lane = threadIdx.x % WARP, pair = lane % 4 * 2, wanted = progress->row;
    const int row = blockIdx.y * SPAN + threadIdx.x / WARP * 16 + lane / 4, first_column = blockIdx.z * SPAN;
    if (progress->done || (wanted >= 0 && wanted / SPAN != blockIdx.y)) return;
    const bool needed = wanted < 0 || wanted / 16 == row / 16;
    const int tiles = (samples + TILE - 1) / TILE;

    int4 ahead[LOADS];
    auto fetch = [&](int index) {
#pragma unroll
        for (int load = 0; load < LOADS; ++load)
            ahead[load] = white[(long long)index * TILE * VECTORS + load * THREADS + threadIdx.x];
    };
    fetch(blockIdx.x);
    unsigned weights[RANK / 16][4];
#pragma unroll
    for (int step = 0; step < RANK / 16; ++step)
#pragma unroll
        for (int part = 0; part < 4; ++part) {
            const float2 two = *(const float2*)&rotation[(row + part % 2 * 8) * RANK + step * 16 + part / 2 * 8 + pair];
            weights[step][part] = pack_halves(two.x, two.y);
        }

    float sums[SPAN / 8][4] = {}, slope[2] = {};
    for (int index = blockIdx.x; index < tiles; index += gridDim.x) {
        __syncthreads();
#pragma unroll
        for (int load = 0; load < LOADS; ++load) {
            const int vector = load * THREADS + threadIdx.x;
            *(int4*)&tile[vector / VECTORS][vector % VECTORS * 8] = ahead[load];
        }
        __syncthreads();
        if (index + gridDim.x < tiles) fetch(index + gridDim.x);
        if (!needed) continue;
#pragma unroll
        for (int first = 0; first < TILE; first += 16) {
            const unsigned short* line = &tile[first + lane / 16 * 8 + lane % 8][lane / 8 % 2 * 8];
            float sources[2][4] = {};
            unsigned data[4], bent[4];
#pragma unroll
            for (int step = 0; step < RANK / 16; ++step) {
                load_blocks<false>(data, line + step * 16);
                multiply_add(sources[0], weights[step], data[0], data[1]);
                multiply_add(sources[1], weights[step], data[2], data[3]);
            }
#pragma unroll
            for (int part = 0; part < 4; ++part) {
                const int sample = index * TILE + first + part / 2 * 8 + pair;
                const float2 even = contrast(sources[part / 2][part % 2 * 2]);
                const float2 odd = contrast(sources[part / 2][part % 2 * 2 + 1]);
                bent[part] = pack_halves(even.x * shrink, odd.x * shrink);
                slope[part % 2] += (sample < samples ? even.y : 0) + (sample + 1 < samples ? odd.y : 0);
            }
#pragma unroll
            for (int step = 0; step < SPAN / 16; ++step) {
                load_blocks<true>(data, line + first_column + step * 16);
                multiply_add(sums[2 * step], bent, data[0], data[2]);
                multiply_add(sums[2 * step + 1], bent, data[1], data[3]);
            }
        }
    }
    if (!needed) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const long long place = (long long)(row + half * 8) * gridDim.x + blockIdx.x;
#pragma unroll
        for (int step = 0; step < SPAN / 8; ++step)
            *(float2*)&products[place * RANK + first_column + step * 8 + pair] =
                make_float2(sums[step][2 * half], sums[step][2 * half + 1]);
        slope[half] += __shfl_xor_sync(WHOLE_WARP, slope[half], 1);
        slope[half] += __shfl_xor_sync(WHOLE_WARP, slope[half], 2);
        if (pair == 0 && blockIdx.z == 0) slopes[place] = slope[half];
    }
}

// The kernels below have blocks of (WARP, SWEEP_WARPS) threads. Every warp holds the same row, across its lanes.
constexpr int EACH = RANK / WARP;
using Row = float[EACH];

__device__ inline void load_row(Row& row, const float* from) {
#pragma unroll
    for (int part = 0; part < EACH; ++part) row[part] = from[part * WARP + threadIdx.x];
}

__device__ inline void store_row(const Row& row, float* to) {
#pragma unroll
    for (int part = 0; part < EACH; ++part)
        if (threadIdx.y == 0) to[part * WARP + threadIdx.x] = row[part];
}

__device__ inline float dot(const Row& first, const Row& second) {
    float sum = 0;
#pragma unroll
    for (int part = 0; part < EACH; ++part) sum += first[part] * second[part];
    return warp_sum(sum);
}

// Every warp gets the sum of the warps' rows.
__device__ inline void add_up(Row& row) {
    __shared__ float rows[SWEEP_WARPS][RANK], total[RANK];
#pragma unroll
    for (int part = 0; part < EACH; ++part) rows[threadIdx.y][part * WARP + threadIdx.x] = row[part];
    __syncthreads();
    for (int column = threadIdx.y * WARP + threadIdx.x; column < RANK; column += SWEEP_WARPS * WARP) {
        float sum = 0;
#pragma unroll
        for (int warp = 0; warp < SWEEP_WARPS; ++warp) sum += rows[warp][column];
        total[column] = sum;
    }
    __syncthreads();
    load_row(row, total);
}

// row = keep * row - take * (the sum, over the matrix's first `count` rows, of each times its product with `row`).
__device__ inline void sweep(Row& row, const float* matrix, int count, float keep, float take) {
    Row sum = {};
#pragma unroll 8
    for (int base = 0; base < RANK; base += SWEEP_WARPS) {
        Row other;
        load_row(other, matrix + (base + threadIdx.y) * RANK);
        const float overlap = dot(row, other) * (base + threadIdx.y < count);
#pragma unroll
        for (int part = 0; part < EACH; ++part) sum[part] += overlap * other[part];
    }
    add_up(sum);
#pragma unroll
    for (int part = 0; part < EACH; ++part) row[part] = keep * row[part] - take * sum[part];
}

// Puts `row` in the place of `old`, and returns 1 - |cosine| between them, in a form that doesn't cancel.
__device__ inline float replace(const Row& row, float* old) {
    Row difference;
    load_row(difference, old);
    const float sign = dot(row, difference) < 0 ? -1 : 1;
#pragma unroll
    for (int part = 0; part < EACH; ++part) difference[part] -= sign * row[part];
    __syncthreads();
    store_row(row, old);
    return dot(difference, difference) / 2;
}

// update = mean(g * white) - mean(g') * rotation, and each row's squared length. A block takes a row.
extern "C" __global__ void __launch_bounds__(WARP * SWEEP_WARPS)
gather(const float* __restrict__ products, const float* __restrict__ slopes, const float* __restrict__ rotation,
       float* __restrict__ update, float* __restrict__ squares, const Progress* progress, int parts, int samples,
       float shrink) {
    if (progress->done) return;
    const int index = progress->row < 0 ? blockIdx.x : progress->row;
    Row row = {}, other;
#pragma unroll 4
    for (int block = threadIdx.y; block < parts; block += SWEEP_WARPS) {
        load_row(other, products + ((long long)index * parts + block) * RANK);
#pragma unroll
        for (int part = 0; part < EACH; ++part) row[part] += other[part];
    }
    float slope = 0;
    for (int block = threadIdx.x; block < parts; block += WARP) slope += slopes[index * parts + block];
    slope = warp_sum(slope);
    add_up(row);
    load_row(other, rotation + index * RANK);
#pragma unroll
    for (int part = 0; part < EACH; ++part) row[part] = (row[part] / shrink - slope * round_to_half(other[part])) / samples;
    store_row(row, update + index * RANK);
    const float square = dot(row, row);
    if (threadIdx.x == 0 && threadIdx.y == 0) squares[index] = square;
}

// One Newton-Schulz step, (3 X - X X' X) / 2, on X = stretch * source. A block takes a row.
// The first step gets `squares`, and scales the matrix to a Frobenius norm of 1. The last one gets `changes`.
extern "C" __global__ void __launch_bounds__(WARP * SWEEP_WARPS)
straighten(const float* __restrict__ source, float* target, const float* __restrict__ squares, float* changes,
           const Progress* progress, float stretch) {
    Row row;
    if (squares) {
        load_row(row, squares);
        float sum = 0;
#pragma unroll
        for (int part = 0; part < EACH; ++part) sum += row[part];
        stretch *= rsqrtf(fmaxf(warp_sum(sum), 1e-24f));
    }
    load_row(row, source + blockIdx.x * RANK);
    sweep(row, source, RANK, 1.5f * stretch, 0.5f * stretch * stretch * stretch);
    if (!changes) return store_row(row, target + blockIdx.x * RANK);
    if (progress->done) return;  // Only the last step has to ask. The others write scratch, and save the wait.
    const float change = replace(row, target + blockIdx.x * RANK);
    if (threadIdx.x == 0 && threadIdx.y == 0) changes[blockIdx.x] = change;
}

// Counts a symmetric iteration, and ends the run if no row has turned by `tolerance`. One warp runs.
extern "C" __global__ void conclude(const float* changes, Progress* progress, int rank, int limit, float tolerance) {
    bool settled = true;
    for (int index = threadIdx.x; index < rank; index += WARP) settled &= changes[index] < tolerance;
    settled = __all_sync(WHOLE_WARP, settled);
    if (threadIdx.x > 0 || progress->done) return;
    progress->converged = settled;
    progress->done = ++progress->most_iterations == limit || settled;
}

// Makes the current row's update orthonormal to the rows before it, and moves on if it has settled. One block runs.
extern "C" __global__ void __launch_bounds__(WARP * SWEEP_WARPS)
deflate(const float* update, float* rotation, Progress* progress, int rank, int limit, float tolerance) {
    if (progress->done) return;
    const int index = progress->row;
    Row row;
    load_row(row, update + index * RANK);
    for (int pass = 0; pass < 2; ++pass) {  // In float32, one pass leaves too much of the earlier rows.
        sweep(row, rotation, index, 1, 1);
        const float scale = rsqrtf(fmaxf(dot(row, row), 1e-30f));
#pragma unroll
        for (int part = 0; part < EACH; ++part) row[part] *= scale;
    }
    const bool settled = replace(row, rotation + index * RANK) < tolerance;
    if (threadIdx.x > 0 || threadIdx.y > 0) return;
    progress->most_iterations = max(progress->most_iterations, ++progress->iterations);
    if (!settled && progress->iterations < limit) return;
    progress->converged &= settled;
    progress->iterations = 0;
    progress->done = ++progress->row == rank;
}

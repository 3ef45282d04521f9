// Lloyd's steps. The nearest centre c of a row x has the least |c|^2 - 2 x.c, which is a matrix product.
//
// points: (padded width, padded rows), centred. scaled: (padded width, padded clusters), -2 times the centres.
// The width is padded to SLAB with zeros, and the others to TILE. A padded centre has an infinite norm.
// sums: (clusters, width + 1) in fixed point, with the count last. Integers add up the same in any order, and
// a row can be taken out again exactly, so only the rows that change their cluster touch them.

constexpr int TILE = 128;
constexpr int SLAB = 8;
constexpr int THREADS = 256;
constexpr int SIDE = 16;  // A block is SIDE x SIDE threads, each with 8 x 8 products.

// A thread takes one row of `rows`, (count, width).
extern "C" __global__ void lay_out(const float* __restrict__ rows, const float* __restrict__ origin,
                                   float* __restrict__ points, float* __restrict__ norms, int count, int width,
                                   int padded_rows) {
    const long long row = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= count) return;
    float norm = 0;
    for (int index = 0; index < width; ++index) {
        const float value = rows[row * width + index] - origin[index];
        points[(long long)index * padded_rows + row] = value;
        norm += value * value;
    }
    norms[row] = norm;
}

// A thread's eight rows or centres are two runs of four, half a tile apart, so that no loads conflict.
__device__ inline int place(int thread, int member) { return member / 4 * (TILE / 2) + thread * 4 + member % 4; }

__device__ inline void load_eight(const float* line, int thread, float (&values)[8]) {
    const float4 low = *(const float4*)(line + place(thread, 0)), high = *(const float4*)(line + place(thread, 4));
    values[0] = low.x, values[1] = low.y, values[2] = low.z, values[3] = low.w;
    values[4] = high.x, values[5] = high.y, values[6] = high.z, values[7] = high.w;
}

// A block takes TILE rows through all centres. While it works on one slab of both, it fetches the next.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    assign(const float* __restrict__ points, const float* __restrict__ scaled, const float* __restrict__ centre_norms,
           int* __restrict__ labels, float* __restrict__ least, unsigned long long* sums, int count, int width,
           int padded_rows, int padded_clusters, double unit) {
    __shared__ __align__(16) float row_slabs[2][SLAB][TILE], centre_slabs[2][SLAB][TILE];
    __shared__ float best_values[SIDE][TILE + 1];
    __shared__ int best_centres[SIDE][TILE + 1];
    const int row_thread = threadIdx.x % SIDE, centre_thread = threadIdx.x / SIDE;
    const int line = threadIdx.x / WARP, lane = threadIdx.x % WARP, slabs = (width + SLAB - 1) / SLAB;
    const float* own_rows = points + (long long)line * padded_rows + (long long)blockIdx.x * TILE + 4 * lane;
    const float* own_centres = scaled + line * padded_clusters + 4 * lane;

    *(float4*)&row_slabs[0][line][4 * lane] = *(const float4*)own_rows;
    *(float4*)&centre_slabs[0][line][4 * lane] = *(const float4*)own_centres;
    __syncthreads();
    int buffer = 0;
    for (int tile = 0; tile < padded_clusters; tile += TILE) {
        float products[8][8], row[8], centre[8];
        load_eight(centre_norms + tile, centre_thread, centre);
#pragma unroll
        for (int index = 0; index < 64; ++index) products[index / 8][index % 8] = centre[index % 8];
        for (int slab = 0; slab < slabs; ++slab) {
            const int next_slab = slab + 1 < slabs ? slab + 1 : 0;
            const int next_tile = next_slab ? tile : min(tile + TILE, padded_clusters - TILE);
            const float4 next_rows = *(const float4*)(own_rows + (long long)next_slab * SLAB * padded_rows);
            const float4 next_centres = *(const float4*)(own_centres + next_slab * SLAB * padded_clusters + next_tile);
#pragma unroll
            for (int step = 0; step < SLAB; ++step) {
                load_eight(row_slabs[buffer][step], row_thread, row);
                load_eight(centre_slabs[buffer][step], centre_thread, centre);
#pragma unroll
                for (int index = 0; index < 64; ++index)
                    products[index / 8][index % 8] += row[index / 8] * centre[index % 8];
            }
            buffer ^= 1;
            *(float4*)&row_slabs[buffer][line][4 * lane] = next_rows;
            *(float4*)&centre_slabs[buffer][line][4 * lane] = next_centres;
            __syncthreads();
        }
        // The best so far stay in shared memory, since the products take the registers.
#pragma unroll
        for (int member = 0; member < 8; ++member) {
            float value = products[member][0];
            int nearest = 0;
#pragma unroll
            for (int other = 1; other < 8; ++other)
                if (products[member][other] < value) value = products[member][other], nearest = place(0, other);
            const int column = member * SIDE + row_thread;
            if (tile == 0 || value < best_values[centre_thread][column]) {
                best_values[centre_thread][column] = value;
                best_centres[centre_thread][column] = tile + place(centre_thread, 0) + nearest;
            }
        }
    }
    __syncthreads();
    if (threadIdx.x >= TILE) return;

    float value = best_values[0][threadIdx.x];
    int label = best_centres[0][threadIdx.x];
#pragma unroll
    for (int other = 1; other < SIDE; ++other) {
        const float other_value = best_values[other][threadIdx.x];
        const int other_label = best_centres[other][threadIdx.x];
        if (other_value < value || (other_value == value && other_label < label))
            value = other_value, label = other_label;
    }
    const int row = blockIdx.x * TILE + place(row_thread, centre_thread), old = row < count ? labels[row] : label;
    if (row < count) labels[row] = label, least[row] = value;
    // The warp moves each of its changed rows together.
    for (unsigned changed = __ballot_sync(WHOLE_WARP, old != label); changed; changed &= changed - 1) {
        const int owner = __ffs(changed) - 1, moved = __shfl_sync(WHOLE_WARP, row, owner);
        const int from = __shfl_sync(WHOLE_WARP, old, owner), to = __shfl_sync(WHOLE_WARP, label, owner);
        for (int index = lane; index <= width; index += WARP) {
            const long long amount =
                index < width ? __double2ll_rn(points[(long long)index * padded_rows + moved] * unit) : 1;
            atomicAdd(sums + to * (width + 1) + index, (unsigned long long)amount);
            if (from >= 0) atomicAdd(sums + from * (width + 1) + index, (unsigned long long)-amount);
        }
    }
}

// A warp puts one centre at its rows' mean, or leaves it where it has none. centres: (clusters, width).
// report: (2, clusters), the squared move and the count.
extern "C" __global__ void move(const long long* __restrict__ sums, const float* __restrict__ before,
                                float* __restrict__ centres, float* __restrict__ scaled,
                                float* __restrict__ centre_norms, double* __restrict__ report, int width,
                                int padded_clusters, double unit) {
    const int centre = blockIdx.x;
    const long long members = sums[centre * (width + 1) + width];
    double norm = 0, moved = 0;
    for (int index = threadIdx.x; index < width; index += WARP) {
        const float old = before[centre * width + index];
        const float value = members ? sums[centre * (width + 1) + index] / unit / members : old;
        centres[centre * width + index] = value;
        scaled[index * padded_clusters + centre] = -2 * value;
        norm += (double)value * value;
        moved += (double)(value - old) * (value - old);
    }
    norm = warp_sum(norm), moved = warp_sum(moved);
    if (threadIdx.x == 0) centre_norms[centre] = norm, report[centre] = moved, report[gridDim.x + centre] = members;
}

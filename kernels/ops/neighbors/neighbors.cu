// The nearest rows to each query, by exact squared Euclidean distance, and their vote.
//
// A neighbour is a key: its distance's bits, then its row, so that a tie goes to the lowest row. A warp keeps a
// query's best 32 in order across its lanes, and more take further passes. `scan` finds the best in each slice of
// the rows, `merge` joins the slices, and `vote` counts the classes.
// Distances are sums of squared differences in the features' order. They don't cancel when features have large
// offsets, and they have the same bits for any number of queries.

using Key = unsigned long long;
constexpr Key NOBODY = ~0ull;

constexpr int WARPS = 8, PER_WARP = 8, PER_LANE = 4;
constexpr int QUERIES = WARPS * PER_WARP, ROWS = WARP * PER_LANE;  // A block's tile.

// Puts each lane's candidate into the warp's list, if it is among the best `keep`.
__device__ inline void offer(Key& list, Key candidate, int keep) {
    unsigned waiting = __ballot_sync(WHOLE_WARP, candidate < __shfl_sync(WHOLE_WARP, list, keep - 1));
    for (; waiting; waiting &= waiting - 1) {
        const Key next = __shfl_sync(WHOLE_WARP, candidate, __ffs(waiting) - 1), before = __shfl_up_sync(WHOLE_WARP, list, 1);
        if (next < list) list = threadIdx.x > 0 && next < before ? before : next;
    }
}

// One feature of four consecutive rows, or zeros outside the matrix.
__device__ inline float4 load_four(const float* __restrict__ matrix, int row, int rows, int feature, int width) {
    const float* first = matrix + (long long)row * width + feature;
    const int count = feature < width ? rows - row : 0;
    return make_float4(count > 0 ? first[0] : 0, count > 1 ? first[width] : 0, count > 2 ? first[2 * width] : 0,
                       count > 3 ? first[3 * width] : 0);
}

// lists: (queries, slices, keep), of the neighbours that come after the `known` ones in found: (queries, wanted).
// A block of (WARP, WARPS) threads takes 64 queries and one slice. A thread takes 8 queries and 4 rows at a time.
extern "C" __global__ void __launch_bounds__(WARP * WARPS, 2)
scan(const float* __restrict__ queries, const float* __restrict__ scales, const float* __restrict__ matrix,
     const Key* __restrict__ found, Key* __restrict__ lists, int count, int rows, int width, int wanted, int known, int keep) {
    __shared__ float4 near[WARP][QUERIES / 4 + 1], far[WARP][ROWS / 4 + 1];  // 32 features of each.
    const int lane = threadIdx.x, warp = threadIdx.y, first_query = blockIdx.x * QUERIES + warp * PER_WARP;
    Key best[PER_WARP];
#pragma unroll
    for (int query = 0; query < PER_WARP; ++query) best[query] = NOBODY;

    for (int first_row = blockIdx.y * ROWS; first_row < rows; first_row += gridDim.y * ROWS) {
        float sums[PER_WARP][PER_LANE] = {};
        for (int feature = lane; feature - lane < width; feature += WARP) {
            const float scale = feature < width ? scales[feature] : 0;
            float4 own[PER_WARP / 4], others[PER_LANE];
#pragma unroll
            for (int part = 0; part < PER_WARP / 4; ++part) own[part] = load_four(queries, first_query + 4 * part, count, feature, width);
#pragma unroll
            for (int part = 0; part < PER_LANE; ++part) others[part] = load_four(matrix, first_row + 4 * (PER_LANE * warp + part), rows, feature, width);
            __syncthreads();
#pragma unroll
            for (int part = 0; part < PER_WARP / 4; ++part)
                near[lane][2 * warp + part] = make_float4(own[part].x * scale, own[part].y * scale, own[part].z * scale, own[part].w * scale);
#pragma unroll
            for (int part = 0; part < PER_LANE; ++part) far[lane][PER_LANE * warp + part] = others[part];
            __syncthreads();
            if (first_query >= count) continue;
#pragma unroll 8
            for (int step = 0; step < WARP; ++step) {
                const float4 low = near[step][2 * warp], high = near[step][2 * warp + 1], four = far[step][lane];
                const float from[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}, to[] = {four.x, four.y, four.z, four.w};
#pragma unroll
                for (int query = 0; query < PER_WARP; ++query)
#pragma unroll
                    for (int row = 0; row < PER_LANE; ++row)
                        sums[query][row] = __fmaf_rn(from[query] - to[row], from[query] - to[row], sums[query][row]);
            }
        }
#pragma unroll
        for (int query = 0; query < PER_WARP; ++query) {
            if (first_query + query >= count) break;
            const Key least = known ? found[(long long)(first_query + query) * wanted + known - 1] + 1 : 0;
#pragma unroll
            for (int row = 0; row < PER_LANE; ++row) {
                const int index = first_row + PER_LANE * lane + row;
                const Key key = (Key)__float_as_uint(sums[query][row]) << 32 | index;
                offer(best[query], index < rows && key >= least ? key : NOBODY, keep);
            }
        }
    }
#pragma unroll
    for (int query = 0; query < PER_WARP; ++query)
        if (first_query + query < count && lane < keep)
            lists[((long long)(first_query + query) * gridDim.y + blockIdx.y) * keep + lane] = best[query];
}

// Adds the best `keep` of each query's lists to its `known` neighbours. A block of one warp takes a query.
extern "C" __global__ void merge(const Key* __restrict__ lists, Key* __restrict__ found, int slices, int wanted, int known, int keep) {
    const Key* own = lists + (long long)blockIdx.x * slices * keep;
    Key best = NOBODY;
    for (int place = threadIdx.x; place - (int)threadIdx.x < slices * keep; place += WARP)
        offer(best, place < slices * keep ? own[place] : NOBODY, keep);
    if (threadIdx.x < keep) found[(long long)blockIdx.x * wanted + known + threadIdx.x] = best;
}

// scores: (queries, classes), each class's share of the neighbours' says. A block of one warp takes a query.
extern "C" __global__ void vote(const Key* __restrict__ found, const int* __restrict__ labels, const double* __restrict__ says,
                                float* __restrict__ scores, int wanted, int classes) {
    const Key* own = found + (long long)blockIdx.x * wanted;
    const float nearest = __uint_as_float(own[0] >> 32);
    for (int target = threadIdx.x; target < classes; target += WARP) {
        double its = 0, all = 0;
        for (int place = 0; place < wanted; ++place) {
            const int label = labels[(unsigned)own[place]];
            all += says[label], its += label == target ? says[label] : 0;
        }
        scores[(long long)blockIdx.x * classes + target] = its / all + (nearest - nearest);  // NaN unless it is finite.
    }
}

// What the kernels that grow trees share.
//
// All trees grow together, a level at a time. A level is an array of nodes, and the children of its n-th split
// are the next level's nodes 2n and 2n + 1. `order` holds row numbers, and each node owns a stretch of it.
// Every sum is either of integers or in a fixed order, so the same seed gives the same trees.

[[maybe_unused]] constexpr int BINS = 256;

// The same for a whole fit. growth/cuda.py fills it in.
struct Problem {
    const float* columns;  // (features, rows)
    const float* weights;  // (trees, rows)
    const int* labels;     // (rows,), or null for regression.
    const float* values;   // (1 or trees, rows, outputs)
    long long values_per_tree;  // 0 if the trees share their values.
    double penalty, min_leaf_weight, min_gain;
    int rows, features, outputs, candidates, min_leaf_rows, random_cuts;
};

struct Node {
    unsigned long long key;  // Its random draws. It follows from the seed, the tree and the way down to the node.
    int tree, start, count;
    int closed;  // 0 while it may split, 1 as a leaf, and ~class as a leaf of one class.
    float weight_scale, value_scale;  // Powers of two that make the node's sums fit 31 bits.
};

// Rows go left when their feature is at most the threshold. Without a valid cut the gain is NO_CUT.
struct __align__(16) Cut {
    double gain;
    int feature;
    float threshold;
};
[[maybe_unused]] constexpr double NO_CUT = -1e300;

// A node has a row of `totals`: its weight, then its weighted sum of each output.
__device__ inline long long totals_of(const Problem& problem, int node) { return (long long)node * (problem.outputs + 1); }

__device__ inline float weight_of(const Problem& problem, int tree, int row) {
    return problem.weights[(long long)tree * problem.rows + row];
}

__device__ inline float value_of(const Problem& problem, int tree, int row, int output) {
    return problem.values[tree * problem.values_per_tree + (long long)row * problem.outputs + output];
}

// Taking the node's mean off the values keeps their sums small. It would change a penalised gain.
__device__ inline float centre_of(const Problem& problem, const double* totals, int output) {
    return problem.labels || problem.penalty > 0 ? 0 : totals[1 + output] / totals[0];
}

// The finaliser of SplitMix64: a random number for each key.
__device__ inline unsigned long long scramble(unsigned long long key) {
    key += 0x9e3779b97f4a7c15ull;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9ull;
    key = (key ^ key >> 27) * 0x94d049bb133111ebull;
    return key ^ key >> 31;
}

// Between two different values, and below the higher one.
__device__ inline float midway(float low, float high) { return __double2float_rd(((double)low + high) / 2); }

// The sum over this lane and those before it.
template <typename Number>
__device__ inline Number warp_scan(Number value) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        const Number earlier = __shfl_up_sync(WHOLE_WARP, value, distance);
        if (threadIdx.x % WARP >= distance) value += earlier;
    }
    return value;
}

// The sum over this thread and those before it. Every thread of the block must call it.
template <typename Number>
__device__ inline Number block_scan(Number value, Number& total) {
    __shared__ Number sums[WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    value = warp_scan(value);
    if (lane == WARP - 1) sums[warp] = value;
    __syncthreads();
    const Number running = warp_scan(lane < blockDim.x / WARP ? sums[lane] : Number(0));
    __syncthreads();
    const Number before = __shfl_sync(WHOLE_WARP, running, max(warp - 1, 0));
    total = __shfl_sync(WHOLE_WARP, running, WARP - 1);
    return warp ? before + value : value;
}

template <typename Number>
__device__ inline Number block_sum(Number value) {
    __shared__ Number sums[WARP];
    value = warp_sum(value);
    if (threadIdx.x % WARP == 0) sums[threadIdx.x / WARP] = value;
    __syncthreads();
    Number sum = 0;
    for (int warp = 0; warp < blockDim.x / WARP; ++warp) sum += sums[warp];
    __syncthreads();
    return sum;
}

// The warp's greatest gain, and the least `rank` of the lanes that have it.
template <typename Number>
__device__ inline void warp_best(Number& gain, int& rank) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        const Number other_gain = __shfl_xor_sync(WHOLE_WARP, gain, distance);
        const int other_rank = __shfl_xor_sync(WHOLE_WARP, rank, distance);
        if (other_gain > gain || (other_gain == gain && other_rank < rank)) gain = other_gain, rank = other_rank;
    }
}

// transform((first_sums + the leaves that a row of features reaches) / divisor), for each window.
//
// features: (windows, width). splits: (2 * feature + whether NaN goes left, threshold bits,
// left, right), where a negative link is the leaf ~link. scores: (windows, outputs). leaves: (leaves, outputs), or
// with `grouped` one number each, which the trees from starts[output] up to starts[output + 1] add to that output.
// In `trees`, a block takes one window, and copies its first `cached` features to shared memory. A thread walks one
// tree at a time. Then a warp adds up one output over those trees, in a fixed order.
// A single window would wait for memory at every level of its deepest tree. So `descend` runs first, with a warp for
// each tree, and `trees` gets the leaves as its roots.

constexpr int SOFTMAX = 1, SIGMOID = 2;
constexpr int MOST_THREADS = 512;
constexpr int MISSING = 0x7fffffff;

// An integer that sorts as the float with these bits does, with NaN last. CuPy compiles floats to flush subnormal
// numbers to 0, and XGBoost's `x < 0` is `x <= -1e-45`.
__device__ inline int rank_of(int bits) {
    const int size = bits & 0x7fffffff;
    return size > 0x7f800000 ? MISSING : bits < 0 ? -size : size;
}

// The features of one window.
struct Row {
    const float* values;
    int* cache;
    int cached;

    __device__ void fill_cache() const {
        for (int index = threadIdx.x; index < cached; index += blockDim.x) cache[index] = rank_of(__float_as_int(values[index]));
    }
    __device__ int link_after(int4 split) const {
        const int feature = split.x >> 1;
        const int value = feature < cached ? cache[feature] : rank_of(__float_as_int(values[feature]));
        return value <= rank_of(split.y) || (value == MISSING && split.x & 1) ? split.z : split.w;
    }
};

// A warp decides WARP splits that lie in a row, and follows the links until one leads out of them.
extern "C" __global__ void descend(const float* __restrict__ features, const int* __restrict__ roots,
                                   const int4* __restrict__ splits, int* __restrict__ reached, int cached, int count,
                                   int last_split) {
    extern __shared__ int only_cache[];
    const Row row = {features, only_cache, cached};
    const int tree = (blockIdx.x * blockDim.x + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
    int link = tree < count ? roots[tree] : -1;
    row.fill_cache();
    __syncthreads();
    while (link >= 0) {
        const int base = link, next = row.link_after(splits[min(base + lane, last_split)]);
        const unsigned jumps = __ballot_sync(WHOLE_WARP, next != base + lane + 1 || lane == WARP - 1);
        while (link >= base && link - base < WARP)
            link = __shfl_sync(WHOLE_WARP, next, link - base + __ffs(jumps >> (link - base)) - 1);
    }
    if (lane == 0 && tree < count) reached[tree] = link;
}

extern "C" __global__ void trees(const float* __restrict__ features, const int* __restrict__ roots,
                                 const int4* __restrict__ splits, const float* __restrict__ leaves,
                                 const int* __restrict__ starts, const double* __restrict__ first_sums,
                                 float* __restrict__ scores, double divisor, int width, int cached, int count,
                                 int outputs, int grouped, int transform) {
    extern __shared__ double sums[];
    int* reached = (int*)(sums + outputs);
    const Row row = {features + (long long)blockIdx.x * width, reached + blockDim.x, cached};
    const int lane = threadIdx.x % WARP;

    // Both loads start before the row's, so that with cold caches the three wait for memory together.
    const double first_sum = threadIdx.x < outputs ? first_sums[threadIdx.x] : 0;
    const int first_root = threadIdx.x < count ? roots[threadIdx.x] : 0;
    row.fill_cache();
    for (int target = threadIdx.x; target < outputs; target += blockDim.x)
        sums[target] = target == threadIdx.x ? first_sum : first_sums[target];
    __syncthreads();

    for (int base = 0; base < count; base += blockDim.x) {
        const int walking = min((int)blockDim.x, count - base);
        if (threadIdx.x < walking) {
            int link = base == 0 ? first_root : roots[base + threadIdx.x];
            while (link >= 0) link = row.link_after(splits[link]);
            reached[threadIdx.x] = ~link;
        }
        __syncthreads();
        for (int target = threadIdx.x / WARP; target < outputs; target += blockDim.x / WARP) {
            double sum = 0;
            if (grouped) {
                const int stop = min(starts[target + 1] - base, walking);
                for (int tree = max(starts[target] - base, 0) + lane; tree < stop; tree += WARP)
                    sum += leaves[reached[tree]];
            } else {
                float values[MOST_THREADS / WARP];
#pragma unroll
                for (int index = 0; index < MOST_THREADS / WARP; ++index) {
                    const int tree = index * WARP + lane;
                    values[index] = tree < walking ? leaves[(long long)reached[tree] * outputs + target] : 0.0f;
                }
#pragma unroll
                for (int index = 0; index < MOST_THREADS / WARP; ++index) sum += values[index];
            }
            sum = warp_sum(sum);
            if (lane == 0) sums[target] += sum;
        }
        __syncthreads();
    }

    float* score = scores + (long long)blockIdx.x * outputs;
    if (transform != SOFTMAX) {
        for (int target = threadIdx.x; target < outputs; target += blockDim.x) {
            const double margin = sums[target] / divisor;
            score[target] = transform == SIGMOID ? 1 / (1 + exp(-margin)) : margin;
        }
    } else if (threadIdx.x < WARP) {
        double largest = sums[0], total = 0;
        for (int target = 1; target < outputs; ++target) largest = fmax(largest, sums[target]);
        for (int target = lane; target < outputs; target += WARP) total += exp((sums[target] - largest) / divisor);
        total = warp_sum(total);
        for (int target = lane; target < outputs; target += WARP)
            score[target] = exp((sums[target] - largest) / divisor) / total;
    }
}

// What the families of emg_features.cu share. Every thread of a block must call each of these functions.
// Loops aren't unrolled, and the sum is a real call: with so many of them, compiling would take far longer.

constexpr int THREADS = 128;
constexpr double FLOOR = 1e-10, TINY = 1e-20;  // As in __init__.py.

// Combines one value per thread in a fixed order, and gives every thread the result. It is also a barrier.
template <typename Combine>
__device__ inline double block_reduce(double value, Combine combine) {
    __shared__ double of_warp[THREADS / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < THREADS / WARP; ++warp) value = combine(value, of_warp[warp]);
    __syncthreads();
    return value;
}

__device__ __noinline__ double block_sum(double value) {
    return block_reduce(value, [](double one, double other) { return one + other; });
}

// The sum of term(index) for from <= index < to.
template <typename Term>
__device__ inline double sum_over(int from, int to, Term term) {
    double sum = 0;
#pragma unroll 1
    for (int index = from + threadIdx.x; index < to; index += THREADS) sum += term(index);
    return block_sum(sum);
}

// Calls visit(one, other) once for each unordered pair of indices below `count`, with the work evenly spread.
template <typename Visit>
__device__ inline void each_pair(int count, Visit visit) {
    for (int one = threadIdx.x; one < count; one += THREADS) {
        const int partners = (count - 1) / 2 + (count % 2 == 0 && one < count / 2);
#pragma unroll 1
        for (int lag = 1; lag <= partners; ++lag) visit(one, one + lag - (one + lag < count ? 0 : count));
    }
}

__device__ inline double square(double value) { return value * value; }

__device__ inline double whole_power(double value, int exponent) {
    double product = 1;
#pragma unroll 1
    for (int factor = 0; factor < exponent; ++factor) product *= value;
    return product;
}

// One channel's values in a row of (slots, channels). The block's first thread writes them.
struct Slots {
    float* first;
    int channels;

    __device__ void put(int slot, double value) const {
        if (threadIdx.x == 0) first[slot * channels] = value;
    }
};

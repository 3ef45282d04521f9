// Helpers that every kernel may use.
//
// A signal lives in a ring of shape (capacity, channels), float32, with capacity a power of two.
// Sample n is in row n & mask. `cursor` counts the samples that came before this launch.

[[maybe_unused]] constexpr int WARP = 32;
[[maybe_unused]] constexpr unsigned WHOLE_WARP = 0xffffffffu;

// Offset of a sample's first channel in a ring.
__device__ inline long long ring_row(long long sample, int mask, int channels) {
    return (sample & mask) * channels;
}

// First sample of the window that ends with hop number `index` of this launch.
__device__ inline long long window_start(const long long* cursor, int index, int hop, int window) {
    return *cursor + (long long)(index + 1) * hop - window;
}

// Every lane gets the sum. The order is fixed, so the result is the same in every run.
template <typename Number>
__device__ inline Number warp_sum(Number value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

// Sums one value per thread over threadIdx.y, in a block of (WARP, SLICES) threads.
// Every thread of the block must call it, and every thread gets the sum of its column.
template <int SLICES, typename Number>
__device__ inline Number column_sum(Number value, Number (&scratch)[SLICES][WARP]) {
    scratch[threadIdx.y][threadIdx.x] = value;
    __syncthreads();
    Number sum = 0;
    for (int slice = 0; slice < SLICES; ++slice) sum += scratch[slice][threadIdx.x];
    __syncthreads();
    return sum;
}

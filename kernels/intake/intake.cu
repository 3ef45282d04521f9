// Copies a launch's new samples from the pinned host ring to the device ring, and publishes the
// host's cursor to the kernels that follow.
//
// Both rings are (capacity, channels) float32. expected: for each block, where its last launch ended.
// A thread copies AHEAD values, one grid apart, so the reads that cross the bus are coalesced and all in flight
// together. It asks for them at the expected place while the cursor is still on its way, which saves a trip.

constexpr int AHEAD = 4;

extern "C" __global__ void intake(const float* __restrict__ pinned_ring, const long long* pinned_cursor,
                                  float* __restrict__ ring, long long* cursor, long long* expected,
                                  int channels, int mask, int samples) {
    __shared__ long long told;
    const long long size = (long long)(mask + 1) * channels, values = (long long)samples * channels;
    const int threads = gridDim.x * blockDim.x;

    auto copy_from = [&](long long first) {
        const long long base = ring_row(first, mask, channels);
        auto place = [&](long long value) { return base + value < size ? base + value : base + value - size; };
#pragma unroll 1
        for (long long value = blockIdx.x * blockDim.x + threadIdx.x; value < values; value += AHEAD * threads) {
            float fetched[AHEAD];
#pragma unroll
            for (int index = 0; index < AHEAD; ++index)
                if (value + index * threads < values) fetched[index] = pinned_ring[place(value + index * threads)];
#pragma unroll
            for (int index = 0; index < AHEAD; ++index)
                if (value + index * threads < values) ring[place(value + index * threads)] = fetched[index];
        }
    };

    // The rings are equal wherever samples have been launched, so a wrong guess spoils nothing.
    const long long guess = expected[blockIdx.x], asked = threadIdx.x == 0 ? *pinned_cursor : 0;
    copy_from(guess);
    if (threadIdx.x == 0) told = asked;
    __syncthreads();
    if (told != guess) copy_from(told);
    if (threadIdx.x > 0) return;
    expected[blockIdx.x] = told + samples;
    if (blockIdx.x == 0) *cursor = told;
}

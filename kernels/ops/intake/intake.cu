// Copies a launch's new samples from the pinned host ring to the device ring, and publishes the
// host's cursor to the kernels that follow.
//
// Both rings are (capacity, channels) float32. A thread copies values one grid apart, four at a time if
// the rows allow, so the reads that cross the bus are coalesced and all in flight together.
// With `guesses`, it copies the rows after the last launch's while the cursor is still crossing the bus. A wrong
// guess does no harm, since the device ring only ever mirrors the pinned one.

template <typename Value>
__device__ void copy_rows(const Value* __restrict__ pinned_ring, Value* __restrict__ ring,
                          long long first, int width, int mask, int samples) {
    const long long size = (long long)(mask + 1) * width;
    const long long values = (long long)samples * width;
    const long long base = ring_row(first, mask, width);
    for (long long value = blockIdx.x * blockDim.x + threadIdx.x; value < values; value += gridDim.x * blockDim.x) {
        const long long place = base + value < size ? base + value : base + value - size;
        ring[place] = pinned_ring[place];
    }
}

extern "C" __global__ void intake(const float* __restrict__ pinned_ring, const volatile long long* pinned_cursor,
                                  float* __restrict__ ring, volatile long long* cursor,
                                  int channels, int mask, int samples, int guesses) {
    auto copy = [&](long long first) {
        if (channels % 4) copy_rows(pinned_ring, ring, first, channels, mask, samples);
        else copy_rows((const float4*)pinned_ring, (float4*)ring, first, channels / 4, mask, samples);
    };
    __shared__ long long first;
    const long long told = threadIdx.x == 0 ? *pinned_cursor : 0, guess = guesses ? *cursor + samples : -1;
    if (guesses) copy(guess);
    if (threadIdx.x == 0) first = told;
    __syncthreads();
    if (threadIdx.x == 0 && blockIdx.x == 0) *cursor = first;
    if (first != guess) copy(first);
}

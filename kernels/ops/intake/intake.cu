// Copies a launch's new samples from the pinned host ring to the device ring, and publishes the
// host's cursor to the kernels that follow.
//
// Both rings are (capacity, channels) float32. A thread copies values one grid apart, four at a time if
// the rows allow, so the reads that cross the bus are coalesced and all in flight together.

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

extern "C" __global__ void intake(const float* __restrict__ pinned_ring, const long long* pinned_cursor,
                                  float* __restrict__ ring, long long* cursor,
                                  int channels, int mask, int samples) {
    __shared__ long long first;
    if (threadIdx.x == 0) {
        first = *pinned_cursor;
        if (blockIdx.x == 0) *cursor = first;
    }
    __syncthreads();
    if (channels % 4) copy_rows(pinned_ring, ring, first, channels, mask, samples);
    else copy_rows((const float4*)pinned_ring, (float4*)ring, first, channels / 4, mask, samples);
}

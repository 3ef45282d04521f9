// Copies a launch's new samples from the pinned host ring to the device ring, and publishes the
// host's cursor to the kernels that follow.
//
// Both rings are (capacity, channels) float32. A thread copies values one grid apart, so the reads
// that cross the bus are coalesced and all in flight together.

extern "C" __global__ void intake(const float* __restrict__ pinned_ring, const long long* pinned_cursor,
                                  float* __restrict__ ring, long long* cursor,
                                  int channels, int mask, int samples) {
    __shared__ long long first;
    if (threadIdx.x == 0) {
        first = *pinned_cursor;
        if (blockIdx.x == 0) *cursor = first;
    }
    __syncthreads();
    const long long size = (long long)(mask + 1) * channels;
    const long long values = (long long)samples * channels;
    const long long base = ring_row(first, mask, channels);
    for (long long value = blockIdx.x * blockDim.x + threadIdx.x; value < values; value += gridDim.x * blockDim.x) {
        const long long place = base + value < size ? base + value : base + value - size;
        ring[place] = pinned_ring[place];
    }
}

// Copies a ring, with a weighted sum of all channels plus a filling in place of the channels that the plan names.
//
// source, target: rings. plan: their count, then their columns. weights: (most, channels). filling: (most, period).
// The three tables are in host memory, and only the count is read while no channel is estimated.
// A warp takes one sample.

extern "C" __global__ void repair(const float* __restrict__ source, float* __restrict__ target,
                                  const int* __restrict__ plan, const float* __restrict__ weights,
                                  const float* __restrict__ filling, const long long* __restrict__ cursor,
                                  int channels, int mask, int samples, int most, int period) {
    const int count = min(plan[0], most), index = blockIdx.x * blockDim.y + threadIdx.y;
    if (index >= samples) return;
    const long long sample = *cursor + index, row = ring_row(sample, mask, channels);
    for (int channel = threadIdx.x; channel < channels; channel += WARP) target[row + channel] = source[row + channel];

    for (int number = 0; number < count; ++number) {
        float estimate = 0;
        for (int channel = threadIdx.x; channel < channels; channel += WARP)
            estimate += weights[number * channels + channel] * source[row + channel];
        estimate = warp_sum(estimate) + filling[(long long)number * period + sample % period];
        // The lane that copied the channel also replaces it, so the two writes are in order.
        const int column = plan[number + 1];
        if (column >= 0 && column < channels && column % WARP == (int)threadIdx.x) target[row + column] = estimate;
    }
}

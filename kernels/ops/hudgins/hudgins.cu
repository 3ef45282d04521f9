// Mean absolute value, zero crossings, slope sign changes and waveform length of each window and channel.
//
// source: a ring. features: (windows, width), of which (4, channels) values from `column` on are written.
// A block takes one window and SECTOR channels, which are the 32 bytes that memory moves at once.
// A thread takes one channel and one of blockDim.y stretches of time. It loads AHEAD samples before using any.

constexpr int SECTOR = 8, AHEAD = 8, FEATURES = 4;
static_assert(SECTOR * FEATURES == WARP, "one warp finishes all features");

__device__ inline bool differ_in_sign(float one, float other) { return (fminf(one, other) < 0) & (fmaxf(one, other) > 0); }

extern "C" __global__ void __launch_bounds__(1024)
hudgins(const float* __restrict__ source, float* __restrict__ features, const long long* __restrict__ cursor,
        int channels, int mask, int hop, int window, int width, int column, int take_log, float threshold,
        float log_floor) {
    __shared__ float partial[WARP][FEATURES][SECTOR];
    const int channel = blockIdx.y * SECTOR + threadIdx.x;
    const int start = window_start(cursor, blockIdx.x, hop, window) & mask;
    const int stretch = (window + blockDim.y - 1) / blockDim.y;
    const int from = threadIdx.y * stretch, to = min(from + stretch, window);

    // Repeating a sample at either end gives steps of zero, which count for nothing.
    const float* own = source + min(channel, channels - 1);
    auto sample = [&](int time) { return own[(long long)((start + min(max(time, 0), to - 1)) & mask) * channels]; };
    float previous = sample(from - 1), earlier = sample(from - 2), magnitude = 0, length = 0;
    int crossings = 0, turns = 0;
    for (int time = from; time < to; time += AHEAD) {
        float values[AHEAD];
#pragma unroll
        for (int index = 0; index < AHEAD; ++index) values[index] = sample(time + index);
#pragma unroll
        for (int index = 0; index < AHEAD; ++index) {
            const float value = values[index], step = value - previous, previous_step = previous - earlier;
            const bool large = fabsf(step) >= threshold;
            magnitude += time + index < to ? fabsf(value) : 0.0f;
            length += fabsf(step);
            crossings += differ_in_sign(value, previous) & large;
            turns += differ_in_sign(step, previous_step) & (large | (fabsf(previous_step) >= threshold));
            earlier = previous, previous = value;
        }
    }

    float sums[FEATURES] = {magnitude, (float)crossings, (float)turns, length};
#pragma unroll
    for (int feature = 0; feature < FEATURES; ++feature) {
        for (int distance = SECTOR; distance < WARP; distance *= 2)
            sums[feature] += __shfl_xor_sync(WHOLE_WARP, sums[feature], distance);
        if (threadIdx.y % FEATURES == 0) partial[threadIdx.y / FEATURES][feature][threadIdx.x] = sums[feature];
    }
    __syncthreads();

    const int feature = threadIdx.y;
    if (feature >= FEATURES || channel >= channels) return;
    float sum = 0;
    for (int warp = 0; warp < blockDim.y / FEATURES; ++warp) sum += partial[warp][feature][threadIdx.x];
    if (feature == 0) sum /= window;
    if (take_log && (feature == 0 || feature == 3)) sum = logf(sum + log_floor);
    features[(long long)blockIdx.x * width + column + feature * channels + channel] = sum;
}

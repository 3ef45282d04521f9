// Mean absolute value, zero crossings, slope sign changes and waveform length of each window and channel.
//
// source: a ring. features: (windows, width), of which (4, channels) values from `column` on are written.
// A block takes one window and WARP channels. A thread takes one channel and one of SLICES stretches of time.

constexpr int SLICES = 16;

extern "C" __global__ void hudgins(const float* __restrict__ source, float* __restrict__ features,
                                   const long long* __restrict__ cursor, int channels, int mask, int hop,
                                   int window, int width, int column, int take_log,
                                   float threshold, float log_floor) {
    __shared__ float partial[4][SLICES][WARP];
    const int channel = blockIdx.y * WARP + threadIdx.x;
    const long long start = window_start(cursor, blockIdx.x, hop, window);
    const int stretch = (window + SLICES - 1) / SLICES;
    const int from = threadIdx.y * stretch, to = min(from + stretch, window);

    float magnitude = 0, crossings = 0, turns = 0, length = 0;
    if (channel < channels && from < to) {
        // Repeating the first sample gives steps of zero, which count for nothing.
        auto sample = [&](int time) { return source[ring_row(start + max(time, 0), mask, channels) + channel]; };
        float previous = sample(from - 1);
        float previous_step = previous - sample(from - 2);
#pragma unroll 8
        for (int time = from; time < to; ++time) {
            const float value = sample(time), step = value - previous;
            const bool large = fabsf(step) >= threshold;
            magnitude += fabsf(value);
            length += fabsf(step);
            crossings += ((value > 0 && previous < 0) || (value < 0 && previous > 0)) && large;
            turns += ((step > 0 && previous_step < 0) || (step < 0 && previous_step > 0))
                     && (large || fabsf(previous_step) >= threshold);
            previous = value;
            previous_step = step;
        }
    }
    partial[0][threadIdx.y][threadIdx.x] = magnitude;
    partial[1][threadIdx.y][threadIdx.x] = crossings;
    partial[2][threadIdx.y][threadIdx.x] = turns;
    partial[3][threadIdx.y][threadIdx.x] = length;
    __syncthreads();

    const int feature = threadIdx.y;
    if (feature >= 4 || channel >= channels) return;
    float sum = 0;
    for (int slice = 0; slice < SLICES; ++slice) sum += partial[feature][slice][threadIdx.x];
    if (feature == 0) sum /= window;
    if (take_log && (feature == 0 || feature == 3)) sum = logf(sum + log_floor);
    features[(long long)blockIdx.x * width + column + feature * channels + channel] = sum;
}

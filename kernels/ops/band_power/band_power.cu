// Log power in frequency bands, by a direct Fourier transform of only the bins that the bands cover.
//
// source: a ring. table: (3, window), the cosine and sine of one turn and the scaled taper.
// edges: (bands, 2), the first bin and the one after the last.
// features: (windows, width), of which (bands, channels) values from `column` on are written.
// A block takes one window, one band and WARP channels. A thread takes one channel and every SLICES-th bin.

constexpr int SLICES = 16;

extern "C" __global__ void band_power(const float* __restrict__ source, float* __restrict__ features,
                                      const double* __restrict__ table, const int* __restrict__ edges,
                                      const long long* __restrict__ cursor, int channels, int mask, int hop,
                                      int window, int width, int column, double log_floor) {
    __shared__ double scratch[SLICES][WARP];
    const int own_channel = blockIdx.y * WARP + threadIdx.x;
    const int channel = min(own_channel, channels - 1);  // Spare threads must still reach the barriers.
    const int band = blockIdx.z;
    const long long start = window_start(cursor, blockIdx.x, hop, window);
    auto sample = [&](int time) { return (double)source[ring_row(start + time, mask, channels) + channel]; };

    double total = 0;
    for (int time = threadIdx.y; time < window; time += SLICES) total += sample(time);
    const double mean = column_sum(total, scratch) / window;

    double power = 0;
    for (int bin = edges[2 * band] + threadIdx.y; bin < edges[2 * band + 1]; bin += SLICES) {
        double real = 0, imaginary = 0;
        int phase = 0;
#pragma unroll 4
        for (int time = 0; time < window; ++time) {
            const double value = (sample(time) - mean) * table[2 * window + time];
            real += value * table[phase];
            imaginary += value * table[window + phase];
            phase += phase + bin < window ? bin : bin - window;
        }
        power += real * real + imaginary * imaginary;
    }
    power = column_sum(power, scratch);
    if (threadIdx.y == 0 && own_channel < channels)
        features[(long long)blockIdx.x * width + column + band * channels + channel] = log(power + log_floor);
}

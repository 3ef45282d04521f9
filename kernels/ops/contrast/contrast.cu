// Each channel's feature less its mean over the channels.
//
// rows: (windows, row_width), each (all kinds, channels). features: (windows, width), written from `column` on.
// A block of one warp takes one window and one of the chosen kinds, and a thread every WARP-th channel.

extern "C" __global__ void contrast(const int* __restrict__ kinds, const float* __restrict__ rows,
                                    float* __restrict__ features, int channels, int row_width, int width,
                                    int column) {
    const float* values = rows + (long long)blockIdx.x * row_width + kinds[blockIdx.y] * channels;
    float* target = features + (long long)blockIdx.x * width + column + blockIdx.y * channels;
    double total = 0;
    for (int channel = threadIdx.x; channel < channels; channel += WARP) total += values[channel];
    const double mean = warp_sum(total) / channels;
    for (int channel = threadIdx.x; channel < channels; channel += WARP) target[channel] = values[channel] - mean;
}

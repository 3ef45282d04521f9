// The log mean absolute value of each channel in consecutive parts of each window, and the parts' levels.
//
// source: a ring. features: (windows, width), of which (parts, channels + 2) values from `column` on are written.
// A block takes one window, and a warp one part. It reads SECTOR channels at a time, which are the 32 bytes that
// memory moves at once, so a lane takes one channel and every fourth sample.

constexpr int SECTOR = 8;

extern "C" __global__ void __launch_bounds__(1024)
course(const float* __restrict__ source, float* features, const long long* __restrict__ cursor, int channels,
       int mask, int hop, int length, int width, int column, float log_floor) {
    __shared__ float levels[WARP];
    const int lane = threadIdx.x, part = threadIdx.y, parts = blockDim.y;
    const long long start = window_start(cursor, blockIdx.x, hop, (parts - part) * length);
    float* row = features + (long long)blockIdx.x * width + column + part * (channels + 2);

    float total = 0;
    for (int first = 0; first < channels; first += SECTOR) {
        const int channel = first + lane % SECTOR;
        float sum = 0;
#pragma unroll 8
        for (int time = lane / SECTOR; time < length; time += WARP / SECTOR)
            sum += fabsf(source[ring_row(start + time, mask, channels) + min(channel, channels - 1)]);
        for (int distance = SECTOR; distance < WARP; distance *= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
        if (lane < SECTOR && channel < channels) total += row[channel] = logf(sum / length + log_floor);
    }
    const float level = warp_sum(total) / channels;
    if (lane < SECTOR)  // Each lane goes over what it wrote itself.
        for (int channel = lane; channel < channels; channel += SECTOR) row[channel] -= level;
    if (lane == 0) levels[part] = level;
    __syncthreads();

    const float overall = warp_sum(lane < parts ? levels[lane] : 0.0f) / parts;
    if (lane == 0) row[channels] = level, row[channels + 1] = level - overall;
}

// Each window's signature, and its distance and margin under each of several affine maps.
//
// source: a ring. pairs: (count, 2). maps: (classes, width + 1, width), where width is 1 + 3 * count.
// rows: (windows, width + 2 * classes). They may be pinned, so they are written once and never read.
// A block takes one window. A warp first sums one pair of channels over time, and then takes one map at a
// time, with a lane for each output.

constexpr int WARPS = 16, KINDS = 3;

extern "C" __global__ void __launch_bounds__(WARP * WARPS)
likeness(const float* __restrict__ source, const int* __restrict__ pairs, const float* __restrict__ maps,
         float* __restrict__ rows, const long long* __restrict__ cursor, int channels, int mask, int hop,
         int samples, int lag, int is_differenced, int count, int classes, float floor) {
    // The compiler reads the signature four numbers at a time, so it has room beyond its last one.
    __shared__ float powers[WARPS], signature[(1 + KINDS) * WARPS];
    const int lane = threadIdx.x, warp = threadIdx.y, width = 1 + KINDS * count;
    float* row = rows + (long long)blockIdx.x * (width + 2 * classes);

    if (warp < count) {
        const long long start = window_start(cursor, blockIdx.x, hop, samples + lag);
        auto value = [&](int time, int channel) {
            const float now = source[ring_row(start + time, mask, channels) + channel];
            return is_differenced ? now - source[ring_row(start + time - 1, mask, channels) + channel] : now;
        };
        const int channel = pairs[2 * warp], partner = pairs[2 * warp + 1];
        float power = 0, partners = 0, crossed = 0, lagged = 0;
#pragma unroll 4
        for (int time = is_differenced + lane; time < samples; time += WARP) {
            const float own = value(time, channel), other = value(time, partner), previous = value(time - 1, channel);
            power += own * own;
            partners += other * other;
            crossed += own * other;
            lagged += time > is_differenced ? own * previous : 0.0f;
        }
        power = warp_sum(power) + floor, partners = warp_sum(partners) + floor;
        crossed = warp_sum(crossed), lagged = warp_sum(lagged);
        if (lane == 0) {
            powers[warp] = logf(power / samples);
            signature[1 + count + warp] = crossed * rsqrtf(power) * rsqrtf(partners);
            signature[1 + 2 * count + warp] = lagged / power;
        }
    }
    __syncthreads();

    if (warp == 0) {
        const float own = lane < count ? powers[lane] : 0.0f, level = warp_sum(own) / count;
        if (lane < count) signature[1 + lane] = own - level;
        if (lane == 0) signature[0] = level;
    }
    __syncthreads();

    if (const int place = warp * WARP + lane; place < width) row[place] = signature[place];
    for (int number = warp; number < classes; number += WARPS) {
        const float* map = maps + (long long)number * (width + 1) * width;
        float squares = 0;
        for (int output = lane; output < width; output += WARP) {
            float mapped = map[width * width + output];
#pragma unroll 8
            for (int place = 0; place < width; ++place) mapped += signature[place] * map[place * width + output];
            if (output == 0) row[width + classes + number] = mapped;
            else squares += mapped * mapped;
        }
        squares = warp_sum(squares);
        if (lane == 0) row[width + number] = squares / (width - 1);
    }
}

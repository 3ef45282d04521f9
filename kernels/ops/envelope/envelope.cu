// Sanger's Bayesian filter: the most probable amplitude of each channel at the end of each hop.
//
// source: a ring. features: (hops, width), of which `channels` values from `column` on are written.
// tops: (channels,). table: (2, levels), as __init__.py has it. chances: (channels, levels), the state.
// A block of one warp takes one channel through time. A thread keeps OWN neighbouring levels in registers.

#ifndef OWN
#define OWN 2
#endif

extern "C" __global__ void envelope(const float* __restrict__ source, float* __restrict__ features,
                                    const double* __restrict__ tops, const double* __restrict__ table,
                                    double* __restrict__ chances, const long long* __restrict__ cursor,
                                    double drift, double jump, double clip, int channels, int mask, int hop,
                                    int width, int column, int levels, int gaussian, int hops) {
    const int channel = blockIdx.x, lane = threadIdx.x, lowest = lane * OWN;
    const long long first = *cursor;
    const double top = tops[channel], anywhere = jump / levels;
    double* stored = chances + channel * levels;

    double chance[OWN], height[OWN], slope[OWN];  // Levels past the last have a likelihood of zero.
#pragma unroll
    for (int own = 0; own < OWN; ++own) {
        const int level = lowest + own;
        chance[own] = level >= levels ? 0 : first == 0 ? 1.0 / levels : stored[level];
        height[own] = level >= levels ? 0 : table[level];
        slope[own] = level >= levels ? 0 : table[levels + level];
    }

    for (int index = 0; index < hops; ++index) {
        for (int base = 0; base < hop; base += WARP) {
            // Each lane loads one sample, so that the recurrence doesn't wait for memory at every step.
            const float sample = source[ring_row(first + (long long)index * hop + base + lane, mask, channels) + channel];
            double loaded = fmin(fabsf(sample) / top, clip);  // NaN too, which would otherwise stay for ever.
            if (gaussian) loaded *= loaded;
#pragma unroll 1  // One copy of the arithmetic, so that the result can't depend on where a chunk ends.
            for (int step = 0; step < min(WARP, hop - base); ++step) {
                const double size = __shfl_sync(WHOLE_WARP, loaded, step);
                double below = __shfl_up_sync(WHOLE_WARP, chance[OWN - 1], 1), total = 0;
                const double next = __shfl_down_sync(WHOLE_WARP, chance[0], 1);
                if (lane == 0) below = chance[0];
#pragma unroll
                for (int own = 0; own < OWN; ++own) {
                    const double here = chance[own];
                    const double above = lowest + own + 1 >= levels ? here : own + 1 < OWN ? chance[(own + 1) % OWN] : next;
                    const double prior = (1 - jump) * (drift * (below + above) + (1 - 2 * drift) * here) + anywhere;
                    chance[own] = prior * height[own] * exp(slope[own] * size);
                    total += chance[own];
                    below = here;
                }
                const double share = 1 / warp_sum(total);
#pragma unroll
                for (int own = 0; own < OWN; ++own) chance[own] *= share;
            }
        }

        double most = -1;
        int best = 0;
        auto consider = [&](double other, int level) {
            if (other > most || (other == most && level < best)) most = other, best = level;
        };
#pragma unroll
        for (int own = 0; own < OWN; ++own) consider(chance[own], lowest + own);
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            const double other = __shfl_xor_sync(WHOLE_WARP, most, distance);
            consider(other, __shfl_xor_sync(WHOLE_WARP, best, distance));
        }
        if (lane == 0) features[(long long)index * width + column + channel] = top * (best + 1) / levels;
    }

#pragma unroll
    for (int own = 0; own < OWN; ++own)
        if (lowest + own < levels) stored[lowest + own] = chance[own];
}

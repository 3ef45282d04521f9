// A cascade of SECTIONS biquads in transposed direct form II, in float64.
//
// source, target: rings. sos: (SECTIONS, 6). state: (SECTIONS, 2, channels).
// A block takes WARP channels. In `iir`, a thread takes one channel through all sections. In `wavefront`, for long
// chunks, each warp has its own sections, and works on the tile of time that the warp before it has just left.
// Each operation is spelt as an intrinsic, so both give the same bits, wherever a chunk ends.

#ifndef SECTIONS
#define SECTIONS 6
#endif

constexpr int TILE = 20, MOST_WARPS = 8;
constexpr int PER_WARP = (SECTIONS + MOST_WARPS - 1) / MOST_WARPS, WARPS = (SECTIONS + PER_WARP - 1) / PER_WARP;

// One section of one channel, in registers. One beyond the last passes its input on.
struct Biquad {
    double b0 = 1, b1 = 0, b2 = 0, a1 = 0, a2 = 0, near = 0, far = 0;

    __device__ void load(const double* sos, const double* state, int section, int channels, bool is_start) {
        if (section >= SECTIONS) return;
        const double* row = sos + 6 * section;
        b0 = row[0], b1 = row[1], b2 = row[2], a1 = row[4], a2 = row[5];
        near = state[2 * section * channels], far = state[(2 * section + 1) * channels];
        if (is_start) near = far = 0;
    }
    __device__ void store(double* state, int section, int channels) const {
        if (section < SECTIONS) state[2 * section * channels] = near, state[(2 * section + 1) * channels] = far;
    }
    __device__ double filter(double value) {
        const double output = __fma_rn(b0, value, near);
        near = __fma_rn(-a1, output, __fma_rn(b1, value, far));
        far = __fma_rn(-a2, output, __dmul_rn(b2, value));
        return output;
    }
};

// A channel's samples, by their number in the launch. Loading a tile at once spares the recurrence a wait for each.
struct Channel {
    int first, mask, channels, channel;
    __device__ long long place(int time) const { return (long long)((first + time) & mask) * channels + channel; }
    __device__ void fetch(const float* source, int time, float (&values)[TILE]) const {
#pragma unroll
        for (int index = 0; index < TILE; ++index) values[index] = source[place(time + index)];
    }
};

// Calls `work(index)` below `count`, which is at most TILE. A whole tile is one stretch of code without branches.
template <typename Work>
__device__ inline void for_tile(int count, Work work) {
    if (count >= TILE) {
#pragma unroll
        for (int index = 0; index < TILE; ++index) work(index);
    } else {
#pragma unroll
        for (int index = 0; index < TILE; ++index)
            if (index < count) work(index);
    }
}

extern "C" __global__ void iir(const float* __restrict__ source, float* __restrict__ target,
                               const double* __restrict__ sos, double* __restrict__ state,
                               const long long* __restrict__ cursor, int channels, int mask, int samples) {
    const Channel own = {(int)(*cursor & mask), mask, channels, (int)(blockIdx.x * WARP + threadIdx.x)};
    if (own.channel >= channels) return;
    Biquad biquads[SECTIONS];
#pragma unroll
    for (int section = 0; section < SECTIONS; ++section)
        biquads[section].load(sos, state + own.channel, section, channels, *cursor == 0);

    for (int done = 0; done < samples; done += TILE) {
        float values[TILE];
        own.fetch(source, done, values);
        for_tile(samples - done, [&](int index) {
            double value = values[index];
#pragma unroll
            for (int section = 0; section < SECTIONS; ++section) value = biquads[section].filter(value);
            target[own.place(done + index)] = value;
        });
    }
#pragma unroll
    for (int section = 0; section < SECTIONS; ++section) biquads[section].store(state + own.channel, section, channels);
}

extern "C" __global__ void __launch_bounds__(WARP * WARPS)
wavefront(const float* __restrict__ source, float* __restrict__ target, const double* __restrict__ sos,
          double* __restrict__ state, const long long* __restrict__ cursor, int channels, int mask, int samples) {
    __shared__ double on_the_way[WARPS][TILE][WARP];
    const int channel = blockIdx.x * WARP + threadIdx.x, warp = threadIdx.y;
    const Channel own = {(int)(*cursor & mask), mask, channels, min(channel, channels - 1)};
    Biquad biquads[PER_WARP];
#pragma unroll
    for (int index = 0; index < PER_WARP; ++index)
        biquads[index].load(sos, state + own.channel, warp * PER_WARP + index, channels, *cursor == 0);
    float fetched[TILE];
    if (warp == 0) own.fetch(source, 0, fetched);

    for (int tile = -warp; (tile + warp - WARPS + 1) * TILE < samples; ++tile) {
        const int done = tile * TILE;
        if (tile >= 0 && done < samples) {
            auto& shared = on_the_way[tile % WARPS];
            double values[TILE];
            if (warp == 0) {
                for_tile(TILE, [&](int index) { values[index] = fetched[index]; });
                own.fetch(source, done + TILE, fetched);
            } else {
                for_tile(TILE, [&](int index) { values[index] = shared[index][threadIdx.x]; });
            }
            for_tile(samples - done, [&](int index) {
#pragma unroll
                for (int section = 0; section < PER_WARP; ++section) values[index] = biquads[section].filter(values[index]);
            });
            if (warp < WARPS - 1)
                for_tile(TILE, [&](int index) { shared[index][threadIdx.x] = values[index]; });
            else if (channel < channels)
                for_tile(samples - done, [&](int index) { target[own.place(done + index)] = values[index]; });
        }
        __syncthreads();
    }
    if (channel >= channels) return;
#pragma unroll
    for (int index = 0; index < PER_WARP; ++index) biquads[index].store(state + channel, warp * PER_WARP + index, channels);
}

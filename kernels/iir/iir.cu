// A cascade of SECTIONS biquads in transposed direct form II, in float64.
//
// source, target: rings. sos: (SECTIONS, 6). state: (SECTIONS, 2, channels).
// A thread takes one channel through time, with its state in registers. It loads AHEAD samples before
// using any, since the recurrence would otherwise wait for memory at every sample.
// Each operation is spelt as an intrinsic, so that the result can't depend on where a chunk ends.

#ifndef SECTIONS
#define SECTIONS 6
#endif

constexpr int AHEAD = 10;

extern "C" __global__ void iir(const float* __restrict__ source, float* __restrict__ target,
                               const double* __restrict__ sos, double* __restrict__ state,
                               const long long* __restrict__ cursor, int channels, int mask, int samples) {
    const int channel = blockIdx.x * blockDim.x + threadIdx.x;
    if (channel >= channels) return;
    const long long first = *cursor;

    double near[SECTIONS], far[SECTIONS];
#pragma unroll
    for (int section = 0; section < SECTIONS; ++section) {
        const double stored_near = state[(2 * section) * channels + channel];
        const double stored_far = state[(2 * section + 1) * channels + channel];
        near[section] = first == 0 ? 0.0 : stored_near;
        far[section] = first == 0 ? 0.0 : stored_far;
    }

    auto filter = [&](double value) {
#pragma unroll
        for (int section = 0; section < SECTIONS; ++section) {
            const double* coefficient = sos + 6 * section;
            const double output = __fma_rn(coefficient[0], value, near[section]);
            near[section] = __fma_rn(-coefficient[4], output, __fma_rn(coefficient[1], value, far[section]));
            far[section] = __fma_rn(-coefficient[5], output, __dmul_rn(coefficient[2], value));
            value = output;
        }
        return (float)value;
    };

    int done = 0;
    for (; done + AHEAD <= samples; done += AHEAD) {
        float values[AHEAD];
#pragma unroll
        for (int index = 0; index < AHEAD; ++index)
            values[index] = source[ring_row(first + done + index, mask, channels) + channel];
#pragma unroll
        for (int index = 0; index < AHEAD; ++index)
            target[ring_row(first + done + index, mask, channels) + channel] = filter(values[index]);
    }
    for (; done < samples; ++done) {
        const long long place = ring_row(first + done, mask, channels) + channel;
        target[place] = filter(source[place]);
    }

#pragma unroll
    for (int section = 0; section < SECTIONS; ++section) {
        state[(2 * section) * channels + channel] = near[section];
        state[(2 * section + 1) * channels + channel] = far[section];
    }
}

// Runs a plug-in's filter from ring to ring. A thread takes one channel, sample by sample. state: (channels, states).

namespace plugin {
__device__ double filter(int channel, Row sample, double* state, Parameters parameters);
#ifndef PLUGGED
__device__ double filter(int channel, Row sample, double* state, Parameters parameters) { return 0; }
#endif
}

extern "C" __global__ void run_filter(const double* numbers, int size, const float* source, float* target, double* state,
                                      const long long* cursor, int channels, int states, int mask, int samples) {
    const int channel = blockIdx.x * blockDim.x + threadIdx.x;
    if (channel >= channels) return;
    double* own = state + (long long)channel * states;
    for (int index = 0; index < states && *cursor == 0; ++index) own[index] = 0;
#pragma unroll 1  // One copy of the plug-in's arithmetic, so that no chunking rounds it in another way.
    for (int sample = 0; sample < samples; ++sample) {
        const long long place = ring_row(*cursor + sample, mask, channels);
        target[place + channel] = plugin::filter(channel, {source + place, channels}, own, {numbers, size});
    }
}

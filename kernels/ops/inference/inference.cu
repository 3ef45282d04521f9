// What comes before and after a network that ONNX Runtime runs, for window number `index` of a launch.
//
// source: (rows, channels), a ring or plain rows. window, state, scores, embedding and next_state are the
// network's own buffers. rows: (windows, width), of which the first `count` columns are scores.

enum Form { KEPT, LOGARITHM, LOG_ODDS };

// Puts the window into the network's order of axes, and clears the state until the signal's first full window.
// A thread takes values one grid apart.
extern "C" __global__ void load(const float* __restrict__ source, const long long* __restrict__ cursor,
                                float* __restrict__ window, float* __restrict__ state,
                                const long long* __restrict__ clock, int channels, int hop, int mask, int samples,
                                int channel_stride, int sample_stride, int clock_hop, int clock_window, int states,
                                int index) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    const long long first = window_start(cursor, index, hop, samples);
    for (int place = thread; place < samples * channels; place += threads) {
        const int sample = place / channels, channel = place % channels;
        window[channel * channel_stride + sample * sample_stride] =
            source[ring_row(first + sample, mask, channels) + channel];
    }
    if (*clock + (long long)index * clock_hop < clock_window)
        for (int place = thread; place < states; place += threads) state[place] = 0;
}

// Carries the state over if all of it is finite, and writes the row. One block runs.
extern "C" __global__ void store(const float* __restrict__ scores, const float* __restrict__ embedding,
                                 const float* __restrict__ next_state, float* __restrict__ state,
                                 float* __restrict__ rows, float least, float rounding, int states, int count,
                                 int width, int form, int index) {
    bool is_sound = true;
    for (int place = threadIdx.x; place < states; place += blockDim.x) is_sound &= isfinite(next_state[place]);
    is_sound = __syncthreads_and(is_sound);
    for (int place = threadIdx.x; place < states; place += blockDim.x) state[place] = is_sound ? next_state[place] : 0;
    for (int place = threadIdx.x; place < width; place += blockDim.x) {
        float value = place < count ? scores[place] : embedding[place - count];
        if (place < count && form != KEPT) {
            const float against = form == LOG_ODDS ? fmaxf(1 - value, least) : 1;
            value = value >= -rounding && value <= 1 + rounding ? logf(fmaxf(value, least) / against) : nanf("");
        }
        rows[(long long)index * width + place] = is_sound ? value : nanf("");
    }
}

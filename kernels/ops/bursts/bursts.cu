// Artifact subspace reconstruction. `__init__.py` has the method.
//
// source, weighted, target: rings. tables: (2, channels, channels), the limits and the precision.
// pairs: (slots, directions, 2, channels), each a map and its filter. counts: (slots). Update u is in slot u % slots.
// windows: (blocks, rows, channels), scratch.
// In find_bursts a block takes one update at a time, and thread c holds channel c of each vector.
// In rebuild a warp takes one sample.

constexpr int SLICES = 16;
constexpr int THREADS = WARP * SLICES;
constexpr int MOST_ROWS = 128;

// Every thread of the block must call it, and gets the sum.
__device__ inline double block_sum(double value) {
    __shared__ double partial[SLICES];
    value = warp_sum(value);
    if (threadIdx.x == 0) partial[threadIdx.y] = value;
    __syncthreads();
    double sum = 0;
    for (int slice = 0; slice < SLICES; ++slice) sum += partial[slice];
    __syncthreads();
    return sum;
}

// course = window @ axis, a warp for each row. With no axis, each row's squared length.
__device__ inline void along(const float* window, const float* axis, float* course, int rows, int channels) {
    __syncthreads();
#pragma unroll 4
    for (int row = threadIdx.y; row < rows; row += SLICES) {
        float sum = 0;
        for (int channel = threadIdx.x; channel < channels; channel += WARP) {
            const float value = window[row * channels + channel];
            sum += value * (axis ? axis[channel] : value);
        }
        sum = warp_sum(sum);
        if (threadIdx.x == 0) course[row] = sum;
    }
    __syncthreads();
}

// This thread's entry of weights @ matrix, for a matrix of (rows, channels). With few channels, the spare
// threads share the rows.
template <typename Number>
__device__ inline double combined(const Number* matrix, const float* weights, int rows, int channels) {
    __shared__ Number partial[THREADS];
    const int thread = threadIdx.y * WARP + threadIdx.x, groups = min(THREADS / channels, SLICES);
    Number sum = 0;
    __syncthreads();
    if (thread < groups * channels) {
#pragma unroll 8
        for (int row = thread / channels; row < rows; row += groups)
            sum += weights[row] * matrix[row * channels + thread % channels];
    }
    partial[thread] = sum;
    __syncthreads();
    sum = 0;
    if (thread < channels)
        for (int group = 0; group < groups; ++group) sum += partial[group * channels + thread];
    return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    find_bursts(const float* __restrict__ weighted, const double* __restrict__ tables, float* windows, float* pairs,
                int* counts, const long long* __restrict__ cursor, int channels, int mask, int samples, int step,
                int slots, int directions, int rows, int stride, int iterations, float negligible) {
    __shared__ float axis[THREADS], course[MOST_ROWS];
    const int thread = threadIdx.y * WARP + threadIdx.x;
    const bool has_channel = thread < channels;
    float* window = windows + (long long)blockIdx.x * rows * channels;

    for (long long update = (*cursor + step - 1) / step + blockIdx.x; update * step < *cursor + samples;
         update += gridDim.x) {
        float* found = pairs + update % slots * directions * 2 * channels;
        for (int place = thread; place < rows * channels; place += THREADS) {
            const long long time = update * step - 1 - place / channels * stride;
            window[place] = time < 0 ? 0.0f : weighted[ring_row(time, mask, channels) + place % channels];
        }
        int count = 0;
        double least = 0;
        for (int direction = 0; direction < directions; ++direction) {
            along(window, nullptr, course, rows, channels);
            int largest = 0;
            for (int row = 1; row < rows; ++row) largest = course[row] > course[largest] ? row : largest;
            if (!(course[largest] > least)) break;
            axis[thread] = has_channel ? window[largest * channels + thread] / sqrtf(course[largest]) : 0.0f;
            along(window, axis, course, rows, channels);
            for (int iteration = 0; iteration < iterations; ++iteration) {
                const double entry = combined(window, course, rows, channels);
                axis[thread] = entry / sqrt(block_sum(entry * entry));
                along(window, axis, course, rows, channels);
            }
            const double variance = block_sum(thread < rows ? (double)course[thread] * course[thread] : 0.0) / rows;
            least = fmax(least, negligible * variance);
            for (int place = thread; place < rows * channels; place += THREADS)
                window[place] -= course[place / channels] * axis[place % channels];

            if (!(variance > block_sum(axis[thread] * combined(tables, axis, channels, channels)))) continue;
            // Gram-Schmidt under the precision makes the pairs independent, so that no system needs solving.
            for (int earlier = 0; earlier < count; ++earlier) {
                const float* pair = found + earlier * 2 * channels;
                const double overlap = block_sum(has_channel ? (double)pair[channels + thread] * axis[thread] : 0.0);
                if (has_channel) axis[thread] -= overlap * pair[thread];
            }
            const double image = combined(tables + channels * channels, axis, channels, channels);
            const double size = block_sum(axis[thread] * image);
            if (!(size > 0)) continue;
            if (has_channel) {
                found[count * 2 * channels + thread] = axis[thread];
                found[(count * 2 + 1) * channels + thread] = image / size;
            }
            ++count;
        }
        if (thread == 0) counts[update % slots] = count;
        __syncthreads();
    }
}

extern "C" __global__ void rebuild(const float* __restrict__ source, float* __restrict__ target,
                                   const float* __restrict__ pairs, const int* __restrict__ counts,
                                   const long long* __restrict__ cursor, int channels, int mask, int samples,
                                   int step, int slots, int directions, int delay) {
    const int index = blockIdx.x * blockDim.y + threadIdx.y;
    if (index >= samples) return;
    const long long sample = *cursor + index, update = sample / step;
    const float* values = source + ring_row(sample - delay, mask, channels);
    float* results = target + ring_row(sample, mask, channels);
    for (int channel = threadIdx.x; channel < channels; channel += WARP)
        results[channel] = sample < delay ? 0.0f : values[channel];
    if (sample < delay || update == 0) return;

    const float share = 0.5f - 0.5f * cosf(3.14159265f * (sample % step + 1) / step);
    for (int age = 1; age >= 0; --age) {
        const long long slot = (update - age) % slots;
        for (int number = 0; number < min(counts[slot], directions); ++number) {
            const float* pair = pairs + (slot * directions + number) * 2 * channels;
            float amount = 0;
            for (int channel = threadIdx.x; channel < channels; channel += WARP)
                amount += pair[channels + channel] * values[channel];
            amount = warp_sum(amount) * (age ? 1 - share : share);
            for (int channel = threadIdx.x; channel < channels; channel += WARP)
                results[channel] -= amount * pair[channel];
        }
    }
}

// Differences of box means of the rectified signal, over slices of time and ranges of channels.
//
// source: a ring. levels: a ring with one row for each hop, of each channel's sum of magnitudes.
// images: (windows, slices + 1, channels + 1), whose first row and column stay 0. It is rebuilt for each window, so
// nothing accumulates. pairs: (features, 2) boxes of (new, old, low, high). features: (windows, features).

constexpr int STRETCHES = 8;

// A block takes one hop and WARP channels. A thread takes one channel and every STRETCHES-th sample.
extern "C" __global__ void rectify(const float* __restrict__ source, float* __restrict__ levels,
                                   const long long* __restrict__ cursor, int channels, int mask, int level_mask,
                                   int hop) {
    __shared__ float scratch[STRETCHES][WARP];
    const int channel = blockIdx.y * WARP + threadIdx.x;
    const long long number = *cursor / hop + blockIdx.x;
    float sum = 0;
    if (channel < channels)
        for (int time = threadIdx.y; time < hop; time += STRETCHES)
            sum += fabsf(source[ring_row(number * hop + time, mask, channels) + channel]);
    sum = column_sum(sum, scratch);
    if (channel < channels && threadIdx.y == 0) levels[ring_row(number, level_mask, channels) + channel] = sum;
}

// A block takes one window. A warp scans one slice across the channels, a thread then one channel down the
// slices, and at last a thread reads one feature.
extern "C" __global__ void boxes(const float* __restrict__ levels, double* images, const int4* __restrict__ pairs,
                                 float* __restrict__ features, const long long* __restrict__ cursor, int channels,
                                 int level_mask, int hop, int slices, int slice_hops, int count) {
    const int lane = threadIdx.x % WARP, pitch = channels + 1;
    const long long newest = *cursor / hop + blockIdx.x;
    double* image = images + (long long)blockIdx.x * (slices + 1) * pitch;

    for (int slice = threadIdx.x / WARP; slice < slices; slice += blockDim.x / WARP) {
        double carried = 0;
        for (int base = 0; base < channels; base += WARP) {
            const int channel = base + lane;
            double sum = 0;
            if (channel < channels)
                for (int age = slice * slice_hops; age < (slice + 1) * slice_hops; ++age)
                    sum += levels[ring_row(newest > age ? newest - age : 0, level_mask, channels) + channel];
            for (int distance = 1; distance < WARP; distance *= 2) {
                const double earlier = __shfl_up_sync(WHOLE_WARP, sum, distance);
                if (lane >= distance) sum += earlier;
            }
            sum += carried;
            if (channel < channels) image[(slice + 1) * pitch + channel + 1] = sum;
            carried = __shfl_sync(WHOLE_WARP, sum, WARP - 1);
        }
    }
    __syncthreads();
    for (int column = threadIdx.x + 1; column < pitch; column += blockDim.x)
        for (int row = 2; row <= slices; ++row) image[row * pitch + column] += image[(row - 1) * pitch + column];
    __syncthreads();

    auto mean = [&](int4 box) {
        const double *newer = image + box.x * pitch, *older = image + box.y * pitch;
        const double total = (older[box.w] - newer[box.w]) - (older[box.z] - newer[box.z]);
        return total / max((box.y - box.x) * (box.w - box.z), 1);
    };
    for (int feature = threadIdx.x; feature < count; feature += blockDim.x)
        features[(long long)blockIdx.x * count + feature] =
            (mean(pairs[2 * feature]) - mean(pairs[2 * feature + 1])) / ((double)slice_hops * hop);
}

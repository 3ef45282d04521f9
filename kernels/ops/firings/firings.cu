// Motor units' sources, their firings, and the smoothed rates.
//
// signal: a ring. filters: (units, width), where width is delays * channels. sources: (units, capacity).
// ages: (windows, units, slots), pinned. features: (windows, columns). Before sample 0, all is 0.

constexpr int THREADS = 128, WARPS = THREADS / WARP, TILE = 4;

// A block takes one unit and TILE samples. Its threads share out the filter, whose samples lie in one piece
// but for the ring's end.
extern "C" __global__ void __launch_bounds__(THREADS)
separate(const float* __restrict__ signal, const float* __restrict__ filters, float* __restrict__ sources,
         const long long* __restrict__ cursor, int channels, int mask, int width, int samples) {
    __shared__ float parts[TILE][WARPS];
    const int unit = blockIdx.y, offset = blockIdx.x * TILE, values = (mask + 1) * channels;
    int starts[TILE], missing[TILE];
    float sums[TILE] = {};
#pragma unroll
    for (int row = 0; row < TILE; ++row) {
        const long long oldest = *cursor + min(offset + row, samples - 1) + 1 - width / channels;
        starts[row] = ring_row(oldest, mask, channels), missing[row] = oldest < 0 ? -oldest * channels : 0;
    }
#pragma unroll 4
    for (int place = threadIdx.x; place < width; place += THREADS) {
        const float weight = filters[(long long)unit * width + place];
#pragma unroll
        for (int row = 0; row < TILE; ++row) {
            const int at = starts[row] + place;
            const float value = signal[at < values ? at : at - values];
            sums[row] = fmaf(weight, place < missing[row] ? 0.0f : value, sums[row]);
        }
    }
#pragma unroll
    for (int row = 0; row < TILE; ++row)
        if (const float sum = warp_sum(sums[row]); threadIdx.x % WARP == 0) parts[row][threadIdx.x / WARP] = sum;
    __syncthreads();
    if (const int row = threadIdx.x; row < TILE && offset + row < samples) {
        float sum = 0;
        for (int warp = 0; warp < WARPS; ++warp) sum += parts[row][warp];
        sources[(long long)unit * (mask + 1) + (*cursor + offset + row & mask)] = sum;
    }
}

// A block takes one window of one unit. A warp finds the samples over 1 among 32, and tests each of those
// against all its neighbours at once. A slot spans reach + 1 samples of the hop, so it has at most one firing.
extern "C" __global__ void __launch_bounds__(THREADS)
fire(const float* __restrict__ sources, const float* __restrict__ taper, int* __restrict__ ages,
     float* __restrict__ features, const long long* __restrict__ cursor, int mask, int hop, int reach, int length,
     int slots, int columns, int column) {
    __shared__ float2 parts[WARPS];
    const int unit = blockIdx.y, lane = threadIdx.x % WARP;
    const float* ring = sources + (long long)unit * (mask + 1);
    const long long start = window_start(cursor, blockIdx.x, hop, length + reach);
    auto value = [&](int time) { return start + time < 0 ? 0.0f : ring[start + time & mask]; };
    int* own_ages = ages + ((long long)blockIdx.x * gridDim.y + unit) * slots;
    for (int slot = threadIdx.x; slot < slots; slot += THREADS) own_ages[slot] = 0;
    __syncthreads();

    float2 found = {0, 0};  // The rate, and the count.
    for (int first = threadIdx.x - lane; first < length; first += THREADS) {
        const float own = first + lane < length ? value(first + lane) : 0.0f;
        for (unsigned over = __ballot_sync(WHOLE_WARP, own > 1); over; over &= over - 1) {
            const int time = first + __ffs(over) - 1;
            const float height = __shfl_sync(WHOLE_WARP, own, time - first);
            bool is_peak = true;
            for (int step = 1 + lane; step <= reach; step += WARP)
                is_peak &= value(time - step) < height && value(time + step) <= height;
            if (!__all_sync(WHOLE_WARP, is_peak)) continue;
            found.x += taper[time], found.y += 1;
            if (lane == 0 && time >= length - hop)
                own_ages[(time - length + hop) / (reach + 1)] = length + reach - 1 - time;
        }
    }
    if (lane == 0) parts[threadIdx.x / WARP] = found;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < WARPS; ++warp) found.x += parts[warp].x, found.y += parts[warp].y;
    features[(long long)blockIdx.x * columns + column + unit] = found.y > 1 ? found.x : 0.0f;
}

// The steps of a search for trains of pulses. __init__.py has the terms.
//
// signal: (samples, channels). values: (samples, columns). heights, places, weights: (trains, bins).
// Every sum has a fixed order, so one seed gives one result.

constexpr int THREADS = 256, WARPS = THREADS / WARP, MOST_LAG = 255, SPLIT_STEPS = 8, SURE_PULSES = 10;

// A thread takes one bin of one column, and a warp neighbouring columns.
extern "C" __global__ void peaks(const float* __restrict__ values, float* __restrict__ heights,
                                 int* __restrict__ places, int samples, int columns, int bins, int reach, int margin) {
    const int column = blockIdx.y * WARP + threadIdx.x, bin = blockIdx.x * blockDim.y + threadIdx.y;
    const int first = bin * (reach + 1);
    if (column >= columns || bin >= bins || first < margin || first + reach + margin >= samples) return;
    auto value = [&](int time) { return values[(long long)time * columns + column]; };
    float best = 0;
    int at = first;
#pragma unroll 7
    for (int time = first; time <= first + reach; ++time)
        if (const float own = value(time); own > best) best = own, at = time;
    bool is_peak = true;
#pragma unroll 5
    for (int step = 1; step <= reach; ++step) {
        const float before = value(first - step), after = value(first + reach + step);
        is_peak &= (at > first - step + reach || before < best) & (at < first + step || after <= best);
    }
    heights[(long long)column * bins + bin] = is_peak ? best : 0.0f;
    places[(long long)column * bins + bin] = at;
}

// Every thread gets the block's sums of two values.
__device__ inline float2 block_sums(float one, float other) {
    __shared__ float2 parts[WARPS];
    one = warp_sum(one), other = warp_sum(other);
    __syncthreads();
    if (threadIdx.x % WARP == 0) parts[threadIdx.x / WARP] = {one, other};
    __syncthreads();
    float2 sums = {0, 0};
    for (int warp = 0; warp < WARPS; ++warp) sums.x += parts[warp].x, sums.y += parts[warp].y;
    return sums;
}

// A block takes one train. A thread keeps to its own bins, so it reads only heights that it wrote itself.
extern "C" __global__ void __launch_bounds__(THREADS)
choose(float* heights, const int* __restrict__ places, const int* __restrict__ taught_places,
       const float* __restrict__ taught_weights, const float* __restrict__ own, const float* __restrict__ sizes,
       float* __restrict__ weights, float* __restrict__ scores, int bins, int count) {
    const long long start = (long long)blockIdx.x * bins;
    float* row = heights + start;
    for (int bin = threadIdx.x; bin < bins; bin += THREADS) {
        const float share = taught_weights[start + bin];
        if (const int at = places[start + bin]; share > 0 && row[bin] > 0 && at == taught_places[start + bin])
            row[bin] = fmaxf((row[bin] - share * own[at] / sizes[blockIdx.x]) / fmaxf(1 - share, 0.5f), 0);
    }
    // The block's sums of what `term` gives for each height.
    auto sums = [&](auto term) {
        float2 sum = {0, 0};
        for (int bin = threadIdx.x; bin < bins; bin += THREADS) {
            const float2 each = term(row[bin]);
            sum.x += each.x, sum.y += each.y;
        }
        return block_sums(sum.x, sum.y);
    };

    // Positive floats are ordered as their bits are, so the height of a rank is found one bit at a time.
    int bits = 0;
    for (int bit = 1 << 30; bit; bit >>= 1) {
        const float reached = sums([&](float height) {
            return float2{__float_as_int(height) >= (bits | bit) ? 1.0f : 0.0f, 0};
        }).x;
        if (reached >= min(count ? count : SURE_PULSES, bins)) bits |= bit;
    }
    const float least = __int_as_float(bits);
    float cut = least * least / 2, high = 0, low = 0;
    auto is_chosen = [&](float height) { return count ? height >= least && height > 0 : height * height > cut; };
    if (!count) {
        for (int step = 0; step < SPLIT_STEPS; ++step) {
            const float2 highs = sums([&](float h) { return is_chosen(h) ? float2{h * h, 1} : float2{0, 0}; });
            const float2 lows = sums([&](float h) { return h > 0 && !is_chosen(h) ? float2{h * h, 1} : float2{0, 0}; });
            high = highs.x / fmaxf(highs.y, 1), low = lows.x / fmaxf(lows.y, 1), cut = (high + low) / 2;
        }
        const float2 spread = sums([&](float h) {
            const float near = h * h - high, far = h * h - low;
            return is_chosen(h) ? float2{near * near, far * far} : float2{0, 0};
        });
        if (threadIdx.x == 0) {
            scores[3 * blockIdx.x] = sqrtf(cut);
            scores[3 * blockIdx.x + 1] = (spread.y - spread.x) / fmaxf(fmaxf(spread.x, spread.y), 1e-30f);
        }
    }
    const float chosen = sums([&](float height) { return float2{is_chosen(height) ? 1.0f : 0.0f, 0}; }).x;
    for (int bin = threadIdx.x; bin < bins; bin += THREADS)
        weights[start + bin] = is_chosen(row[bin]) ? 1 / chosen : 0.0f;
    if (threadIdx.x == 0) scores[3 * blockIdx.x + 2] = chosen;
}

// A block takes one train and THREADS values of its mean. It packs the pulses of THREADS bins at a time.
extern "C" __global__ void __launch_bounds__(THREADS)
means(const float* __restrict__ signal, const int* __restrict__ places, const float* __restrict__ weights,
      float* __restrict__ found, int channels, int bins, int width, int back) {
    __shared__ int counts[WARPS];
    __shared__ int2 packed[THREADS];
    const long long start = (long long)blockIdx.x * bins;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, place = blockIdx.y * THREADS + threadIdx.x;
    float sum = 0;
    for (int bin = threadIdx.x; bin < bins + threadIdx.x; bin += THREADS) {
        const float weight = bin < bins ? weights[start + bin] : 0.0f;
        const unsigned pulses = __ballot_sync(WHOLE_WARP, weight > 0);
        if (lane == 0) counts[warp] = __popc(pulses);
        __syncthreads();
        int before = __popc(pulses & (1u << lane) - 1), total = 0;
        for (int other = 0; other < WARPS; ++other) before += other < warp ? counts[other] : 0, total += counts[other];
        if (weight > 0) packed[before] = {places[start + bin] - back, __float_as_int(weight)};
        __syncthreads();
        if (place < width)
#pragma unroll 8
            for (int pulse = 0; pulse < total; ++pulse)
                sum += __int_as_float(packed[pulse].y) * signal[(long long)packed[pulse].x * channels + place];
    }
    if (place < width) found[(long long)blockIdx.x * width + place] = sum;
}

// A block takes the samples of one bin, and goes through the pulses whose shapes reach them.
extern "C" __global__ void __launch_bounds__(THREADS)
peel(float* __restrict__ signal, const int* __restrict__ places, const float* __restrict__ weights,
     const float* __restrict__ shapes, int samples, int channels, int trains, int bins, int width, int back,
     int bin_samples) {
    const int first = blockIdx.x * bin_samples, values = min(bin_samples, samples - first) * channels;
    const int earliest = max(first + back - width / channels, 0) / bin_samples;
    const int latest = min((first + bin_samples + back) / bin_samples, bins - 1);
    for (long long train = 0; train < trains; ++train)
        for (int bin = earliest; bin <= latest; ++bin) {
            if (weights[train * bins + bin] == 0) continue;
            const int offset = (first + back - places[train * bins + bin]) * channels;
            for (int value = threadIdx.x; value < values; value += THREADS)
                if (offset + value >= 0 && offset + value < width)
                    signal[(long long)first * channels + value] -= shapes[train * width + offset + value];
        }
}

// A block counts the lags between the pulses of two trains.
extern "C" __global__ void __launch_bounds__(THREADS)
shared(const int* __restrict__ places, const float* __restrict__ weights, int* __restrict__ found, int bins,
       int bin_samples, int most_lag) {
    __shared__ int lags[2 * MOST_LAG + 2];
    if (blockIdx.y > blockIdx.x) return;
    const long long one = (long long)blockIdx.x * bins, other = (long long)blockIdx.y * bins;
    for (int lag = threadIdx.x; lag <= 2 * most_lag; lag += THREADS) lags[lag] = 0;
    __syncthreads();
    const int around = most_lag / bin_samples + 1;
    for (int bin = threadIdx.x; bin < bins; bin += THREADS) {
        if (weights[one + bin] == 0) continue;
        for (int near = max(bin - around, 0); near <= min(bin + around, bins - 1); ++near)
            if (const int lag = places[other + near] - places[one + bin];
                weights[other + near] > 0 && abs(lag) <= most_lag)
                atomicAdd(&lags[lag + most_lag], 1);
    }
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    int most = 0;
    for (int lag = 1 + threadIdx.x; lag < 2 * most_lag; lag += WARP)
        most = max(most, lags[lag - 1] + lags[lag] + lags[lag + 1]);
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        most = max(most, __shfl_xor_sync(WHOLE_WARP, most, distance));
    if (threadIdx.x == 0)
        found[blockIdx.x * gridDim.x + blockIdx.y] = found[blockIdx.y * gridDim.x + blockIdx.x] = most;
}

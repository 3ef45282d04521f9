// Level, clipping, mains and stillness of each channel over the last `span` samples of each window,
// and a byte of flags for those outside their limits. `__init__.py` defines the rows and the bits.
//
// source: a ring. waves: (span, 8), the tapered cosine and sine of both mains frequencies, then the taper.
// limits: (7, channels). measures: (windows, 5, channels). flags: (windows, channels).
// A block takes one window and COLUMNS channels. A thread takes one channel and one of SLICES stretches of time.
// It loads AHEAD samples before using any.

#ifndef COLUMNS
#define COLUMNS 32
#endif

constexpr int THREADS = 512, SLICES = THREADS / COLUMNS, AHEAD = 8;
constexpr int MEASURES = 5, LOW_LEVEL = 5, LEAST_SWING = 6;

// The extreme value so far, and how many samples are at it. One that differs from the sample before counts half.
struct Rail {
    float value, repeats;
    __device__ void meet(float other, float other_repeats) {
        repeats = other > value ? other_repeats : other == value ? repeats + other_repeats : repeats;
        value = fmaxf(value, other);
    }
};

struct Totals {
    float energy, mains[4], mean, square;
    Rail top, bottom;  // The bottom rail is kept negated.
    int last_change;
};

extern "C" __global__ void __launch_bounds__(THREADS, 1)
quality(const float* __restrict__ source, const float4* __restrict__ waves, const float* __restrict__ limits,
        float* __restrict__ measures, unsigned char* __restrict__ flags, const long long* __restrict__ cursor,
        int channels, int mask, int hop, int span, float swamping_share) {
    __shared__ Totals partial[SLICES][COLUMNS];
    const int channel = blockIdx.y * COLUMNS + threadIdx.x;
    const int start = window_start(cursor, blockIdx.x, hop, span) & mask;
    const int stretch = (span + SLICES - 1) / SLICES;
    const int from = threadIdx.y * stretch, to = min(from + stretch, span);

    const float* own = source + min(channel, channels - 1);
    auto sample = [&](int time) { return own[(long long)((start + time) & mask) * channels]; };
    const float origin = sample(0);
    float previous = sample(max(from - 1, 0));
    Totals sum = {0, {0, 0, 0, 0}, 0, 0, {-3e38f, 0}, {-3e38f, 0}, 0};
    for (int base = from; base < to; base += AHEAD) {
        float values[AHEAD], tapers[AHEAD];
        float4 parts[AHEAD];
#pragma unroll
        for (int index = 0; index < AHEAD; ++index) {
            const int time = min(base + index, to - 1);
            values[index] = sample(time), parts[index] = waves[2 * time], tapers[index] = waves[2 * time + 1].x;
        }
#pragma unroll
        for (int index = 0; index < AHEAD; ++index) {
            // Past the stretch's end, its last sample comes again and counts for nothing.
            const int time = base + index;
            const float value = values[index], step = value - previous, centred = time < to ? value - origin : 0.0f;
            const float tapered = centred * tapers[index];
            const float repeated = (time > 0) & (time < to) ? (step == 0 ? 1.0f : 0.5f) : 0.0f;
            sum.energy += step * step;
            sum.mains[0] += centred * parts[index].x;
            sum.mains[1] += centred * parts[index].y;
            sum.mains[2] += centred * parts[index].z;
            sum.mains[3] += centred * parts[index].w;
            sum.mean += tapered;
            sum.square += tapered * centred;
            sum.top.meet(value, repeated);
            sum.bottom.meet(-value, repeated);
            sum.last_change = step != 0 ? time : sum.last_change;
            previous = value;
        }
    }
    partial[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || channel >= channels) return;

    for (int slice = 1; slice < SLICES; ++slice) {
        const Totals other = partial[slice][threadIdx.x];
        sum.energy += other.energy;
        sum.mean += other.mean;
        sum.last_change = max(sum.last_change, other.last_change);
        sum.square += other.square;
        for (int part = 0; part < 4; ++part) sum.mains[part] += other.mains[part];
        sum.top.meet(other.top.value, other.top.repeats);
        sum.bottom.meet(other.bottom.value, other.bottom.repeats);
    }
    const bool swings = sum.top.value + sum.bottom.value > limits[LEAST_SWING * channels + channel];
    const float least_mains = sqrtf(2 * swamping_share * fmaxf(sum.square - sum.mean * sum.mean, 0.0f));
    auto swamping = [&](float amplitude) { return amplitude > least_mains ? amplitude : 0.0f; };
    const float found[MEASURES] = {
        sqrtf(sum.energy / (span - 1)),
        swings ? fmaxf(sum.top.repeats + sum.bottom.repeats - 1.0f, 0.0f) / span : 0.0f,
        swamping(hypotf(sum.mains[0], sum.mains[1])),
        swamping(hypotf(sum.mains[2], sum.mains[3])),
        (float)(span - 1 - sum.last_change),
    };
    int bits = (found[0] < limits[LOW_LEVEL * channels + channel]) << LOW_LEVEL;
#pragma unroll
    for (int measure = 0; measure < MEASURES; ++measure) {
        measures[((long long)blockIdx.x * MEASURES + measure) * channels + channel] = found[measure];
        bits |= (found[measure] > limits[measure * channels + channel]) << measure;
    }
    flags[(long long)blockIdx.x * channels + channel] = bits;
}

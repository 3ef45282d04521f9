// The named EMG features, in float64. docs/features.md has their definitions.
//
// source: a ring. values: (windows, width), in which a job writes (its slots, channels). The tables are
// described in __init__.py, and the order of each family's slots in plan.py.
// A block takes one job on one window of one channel at a time, and a thread every THREADS-th sample of it.
// The samples `x` and two work arrays of `room` numbers are in shared memory, or in `spill` where they don't fit.

enum Family { SUMS, TDPSD, BURG, SLOPES, SPECTRUM, WAVELETS, L_SCALE, SAMPLE_ENTROPY, FUZZY_ENTROPY };

constexpr int TAPS = 16;
constexpr double SPACING = 0x1p-52;

// Sums of a signal and of its first and second differences.
struct Differences {
    double squares, step_squares, bend_squares, steps, bends;
};

__device__ __noinline__ Differences differences(const double* x, int n) {
    auto step = [&](int t) { return x[t] - x[t - 1]; };
    auto bend = [&](int t) { return step(t) - step(t - 1); };
    return {sum_over(0, n, [&](int t) { return square(x[t]); }),
            sum_over(1, n, [&](int t) { return square(step(t)); }),
            sum_over(2, n, [&](int t) { return square(bend(t)); }),
            sum_over(1, n, [&](int t) { return fabs(step(t)); }),
            sum_over(2, n, [&](int t) { return fabs(bend(t)); })};
}

__device__ inline double mean_of(const double* x, int n) {
    return sum_over(0, n, [&](int t) { return x[t]; }) / n;
}

__device__ inline double central_moment(const double* x, int n, double mean, int order) {
    return sum_over(0, n, [&](int t) { return whole_power(x[t] - mean, order); }) / n;
}

__device__ inline void sums(const double* x, int n, int order, double threshold, double wamp, Slots out) {
    const Differences d = differences(x, n);
    const double mean = mean_of(x, n), variance = central_moment(x, n, mean, 2);
    const double area = sum_over(0, n, [&](int t) { return fabs(x[t]); });
    const double mobility = sqrt(d.step_squares / (d.squares + TINY));
    double peak = 0;
    for (int t = threadIdx.x; t < n; t += THREADS) peak = fmax(peak, fabs(x[t]));
    auto crosses = [&](int t) { return x[t] * x[t - 1] < 0 && fabs(x[t] - x[t - 1]) >= threshold; };
    auto turns = [&](int t) {
        const double step = x[t] - x[t - 1], before = x[t - 1] - x[t - 2];
        return step * before < 0 && fmax(fabs(step), fabs(before)) >= threshold;
    };
    out.put(0, area / n);                                                                 // MAV
    out.put(1, sum_over(1, n, crosses));                                                  // ZC
    out.put(2, sum_over(2, n, turns));                                                    // SSC
    out.put(3, d.steps);                                                                  // WL
    out.put(4, log10(d.steps + FLOOR));                                                   // MFL
    out.put(5, sum_over(0, n, [&](int t) { return sqrt(fabs(x[t])); }) / n);              // MSR
    out.put(6, sum_over(1, n, [&](int t) { return fabs(x[t] - x[t - 1]) > wamp; }));      // WAMP
    out.put(7, sqrt(d.squares / n));                                                      // RMS
    out.put(8, area);                                                                     // IAV
    out.put(9, sqrt(d.step_squares / (n - 1)));                                           // DASDV
    out.put(10, variance);                                                                // VAR
    out.put(11, exp(sum_over(0, n, [&](int t) { return log(fabs(x[t]) + FLOOR); }) / n)); // LD
    out.put(12, d.steps / (n - 1));                                                       // MAVFD
    out.put(13, block_reduce(peak, [](double a, double b) { return fmax(a, b); }));       // MPK
    out.put(14, central_moment(x, n, mean, 3) / whole_power(sqrt(variance + TINY), 3));   // SKEW
    out.put(15, central_moment(x, n, mean, 4) / square(variance + TINY));                 // KURT
    out.put(16, sqrt(d.squares * d.step_squares / (d.bend_squares + TINY)));              // PAP
    out.put(17, sqrt(d.step_squares / n));                                                // MZP
    out.put(18, sum_over(0, n, [&](int t) { return whole_power(fabs(x[t]), order); }) / n); // TM
    out.put(19, d.squares);                                                               // ISD
    out.put(20, square(mobility) / (d.bend_squares + TINY));                              // COR
    out.put(21, d.step_squares / n);                                                      // MDIFF
    out.put(22, log(area + FLOOR) / n);                                                   // MLK
    out.put(23, d.squares / n);                                                           // ACT
    out.put(24, mobility);                                                                // MOB
    out.put(25, sqrt(d.bend_squares * d.squares) / (d.step_squares + TINY));              // COMP
    out.put(26, mean);                                                                    // MEAN
    out.put(27, d.bends);
}

__device__ __noinline__ void descriptors(const double* x, int n, double (&found)[6]) {
    const Differences d = differences(x, n);
    const double m0 = 10 * pow(sqrt(d.squares) / (n - 1), 0.1);
    const double m2 = 10 * pow(d.step_squares / (n - 1), 0.05), m4 = 10 * pow(d.bend_squares / (n - 1), 0.05);
    found[0] = m0;
    found[1] = fabs(m0 - m2);
    found[2] = fabs(m0 - m4);
    found[3] = sqrt(found[1] * found[2]) / (m0 + TINY);
    found[4] = m2 / (sqrt(m0 * m4) + TINY);
    found[5] = sqrt(d.steps / (d.bends + TINY));
}

__device__ inline void tdpsd(const double* x, int n, double* logarithms, Slots out) {
    double plain[6], logged[6];
    for (int t = threadIdx.x; t < n; t += THREADS) logarithms[t] = log(square(x[t]) + SPACING);
    descriptors(x, n, plain);
    descriptors(logarithms, n, logged);
#pragma unroll 1
    for (int slot = 0; slot < 6; ++slot) {
        const double one = log(plain[slot] + FLOOR), other = log(logged[slot] + FLOOR);
        out.put(slot, -2 * one * other / (one * one + other * other + TINY));
    }
}

// Burg's lattice. At each order, forward[t] meets backward[t - order], so both can change in place.
__device__ inline void burg(double* forward, int n, int orders, double* backward, double* model, Slots out) {
    for (int t = threadIdx.x; t < n; t += THREADS) backward[t] = forward[t];
    for (int order = 1; order <= orders; ++order) {
        __syncthreads();
        const double product = sum_over(order, n, [&](int t) { return forward[t] * backward[t - order]; });
        const double energy =
            sum_over(order, n, [&](int t) { return square(forward[t]) + square(backward[t - order]); });
        const double reflection = -2 * product / (energy + TINY);
        for (int t = order + threadIdx.x; t < n; t += THREADS) {
            const double ahead = forward[t], behind = backward[t - order];
            forward[t] = ahead + reflection * behind;
            backward[t - order] = behind + reflection * ahead;
        }
        if (threadIdx.x > 0) continue;
        for (int lag = 1; 2 * lag <= order; ++lag) {
            const double near = model[lag], far = model[order - lag];
            model[lag] = near + reflection * far;
            model[order - lag] = far + reflection * near;
        }
        model[order] = reflection;
    }
    __syncthreads();
    if (threadIdx.x > 0) return;
    double* cepstrum = backward;
    for (int order = 1; order <= orders; ++order) {
        double value = -model[order];
        for (int lag = 1; lag < order; ++lag) value -= (1 - (double)lag / order) * model[lag] * cepstrum[order - lag];
        cepstrum[order] = value;
        out.put(order - 1, model[order]);
        out.put(orders + order - 1, value);
    }
}

__device__ inline void slopes(const double* x, int n, int segments, Slots out) {
    double before = 0;
    for (int segment = 0; segment < segments; ++segment) {
        const int from = segment * n / segments, to = (segment + 1) * n / segments;
        const double size = sum_over(from, to, [&](int t) { return fabs(x[t]); }) / (to - from);
        if (segment > 0) out.put(segment - 1, size - before);
        before = size;
    }
}

__device__ inline void spectrum(const double* x, int n, int order, double bin_hz, const double* fourier, int length,
                                const int* bands, int band_count, double* real, double* imaginary, Slots out) {
    for (int index = threadIdx.x; index < length; index += THREADS) {
        const int t = (int)fourier[2 * length + index];
        real[index] = t < n ? x[t] / n : 0;
        imaginary[index] = 0;
    }
    const int bins = length / 2;
    for (int span = 1; span < length; span *= 2) {
        __syncthreads();
        for (int index = threadIdx.x; index < bins; index += THREADS) {
            const int place = index & (span - 1), low = 2 * index - place, high = low + span;
            const double cosine = fourier[place * (bins / span)], sine = fourier[length + place * (bins / span)];
            const double turned_real = real[high] * cosine + imaginary[high] * sine;
            const double turned_imaginary = imaginary[high] * cosine - real[high] * sine;
            real[high] = real[low] - turned_real;
            imaginary[high] = imaginary[low] - turned_imaginary;
            real[low] += turned_real;
            imaginary[low] += turned_imaginary;
        }
    }
    __syncthreads();
    double* power = real;
    const double total =
        sum_over(0, bins, [&](int bin) { return power[bin] = square(real[bin]) + square(imaginary[bin]); });
    int median = 0;
    if (threadIdx.x == 0 && total > TINY)
        for (double below = power[0]; below <= total / 2 && median < bins - 1;) below += power[++median];
    out.put(0, median * bin_hz);
    out.put(1, sum_over(0, bins, [&](int bin) { return power[bin] * bin * bin_hz; }) / (total + TINY));
    out.put(2, total / bins);
    out.put(3, sum_over(0, bins, [&](int bin) { return power[bin] * whole_power(bin * bin_hz, order); }));
    for (int band = 0; band < band_count; ++band) {
        const int from = bands[2 * band], to = bands[2 * band + 1];
        const double sum = sum_over(from, to, [&](int bin) { return sqrt(power[bin]); });
        out.put(4 + band, pow(sum / max(to - from, 1), 2.0 / 3));
    }
}

// `energy` holds the squares of one level's coefficients.
__device__ __noinline__ void describe_level(const double* energy, int n, int slot, Slots out) {
    const double mean = mean_of(energy, n), total = mean * n + FLOOR;
    out.put(slot, log(total));
    out.put(slot + 1, log(central_moment(energy, n, mean, 2) + FLOOR));
    out.put(slot + 2, log(sum_over(1, n, [&](int t) { return fabs(energy[t] - energy[t - 1]); }) + FLOOR));
    out.put(slot + 3, -sum_over(0, n, [&](int t) { return energy[t] / total * log(energy[t] / total + TINY); }));
}

__device__ inline void wavelets(const double* x, int n, int levels, const double* filters, double* work, int room,
                                Slots out) {
    double* energy = work + 3 * (room / 2);
    for (int level = 1; level <= levels; ++level) {
        double* smooth = work + level % 2 * room;
        const int halved = (n + TAPS - 1) / 2;
        for (int index = threadIdx.x; index < halved; index += THREADS) {
            double low = 0, high = 0;
#pragma unroll 1
            for (int tap = 0; tap < TAPS; ++tap) {
                int t = 2 * index + 1 - tap;
                while (t < 0 || t >= n) t = t < 0 ? -1 - t : 2 * n - 1 - t;  // Mirrored at both ends.
                low += filters[tap] * x[t];
                high += filters[TAPS + tap] * x[t];
            }
            smooth[index] = low;
            energy[index] = high * high;
        }
        __syncthreads();
        x = smooth;
        n = halved;
        describe_level(energy, n, 4 * (levels + 1 - level), out);
    }
    for (int index = threadIdx.x; index < n; index += THREADS) energy[index] = square(x[index]);
    __syncthreads();
    describe_level(energy, n, 0, out);
}

__device__ inline void l_scale(const double* x, int n, Slots out) {
    double sum = 0;
    each_pair(n, [&](int one, int other) { sum += fabs(x[one] - x[other]); });
    out.put(0, block_sum(sum) / n / (n - 1));
}

// Compares all stretches of `size` samples, and the same ones with a sample more.
__device__ inline void entropy(const double* x, int n, int size, double tolerance, bool fuzzy, Slots out) {
    const double variance = central_moment(x, n, mean_of(x, n), 2) + TINY;
    const double reach = tolerance * sqrt(variance), softness = -1 / (tolerance * variance);
    const double short_share = 1.0 / size, long_share = 1.0 / (size + 1);
    const int count = n - size;
    double shorter = 0, longer = 0;
    each_pair(count, [&](int one, int other) {
        double sum = x[one] - x[other], least = sum, most = sum;
        auto extend = [&](int t) {
            const double gap = x[one + t] - x[other + t];
            sum += gap;
            least = fmin(least, gap);
            most = fmax(most, gap);
        };
        auto likeness = [&](double share) -> double {
            if (fuzzy) return exp(softness * square(fmax(most - sum * share, sum * share - least)));
            return fmax(most, -least) <= reach;
        };
        for (int t = 1; t < size; ++t) extend(t);
        shorter += likeness(short_share);
        extend(size);
        longer += likeness(long_share);
    });
    shorter = block_sum(shorter);
    longer = block_sum(longer);
    out.put(0, log(longer > TINY ? shorter / longer : 0.5 * count * (count - 1)));
}

extern "C" __global__ void __launch_bounds__(THREADS)
emg_features(const float* __restrict__ source, float* __restrict__ values, const double* __restrict__ jobs,
             const double* __restrict__ fourier, const int* __restrict__ bands, const double* __restrict__ wavelet,
             double* spill, const long long* __restrict__ cursor, int channels, int mask, int hop, int window,
             int width, int job_count, int length, int band_count, int room, int spills, int windows) {
    extern __shared__ double on_chip[];
    double* x = spills ? spill + (long long)blockIdx.x * (window + 2 * room) : on_chip;
    double *work = x + window, *more = work + room;

    for (int task = blockIdx.x; task < windows * channels * job_count; task += gridDim.x) {
        const int channel = task % channels, index = task / channels / job_count;
        const double* job = jobs + 5 * (task / channels % job_count);
        const int family = (int)job[0], order = (int)job[2];
        const Slots out{values + (long long)index * width + (int)job[1] * channels + channel, channels};
        const long long start = window_start(cursor, index, hop, window);
        for (int t = threadIdx.x; t < window; t += THREADS) x[t] = source[ring_row(start + t, mask, channels) + channel];
        __syncthreads();
        switch (family) {
            case SUMS: sums(x, window, order, job[3], job[4], out); break;
            case TDPSD: tdpsd(x, window, work, out); break;
            case BURG: burg(x, window, order, work, more, out); break;
            case SLOPES: slopes(x, window, order, out); break;
            case SPECTRUM: spectrum(x, window, order, job[3], fourier, length, bands, band_count, work, more, out); break;
            case WAVELETS: wavelets(x, window, order, wavelet, work, room, out); break;
            case L_SCALE: l_scale(x, window, out); break;
            default: entropy(x, window, order, job[3], family == FUZZY_ENTROPY, out);
        }
        __syncthreads();
    }
}

// The channels' sizes as arrows, evenly spread around a circle. A thread takes one pair in one window.
// pairs: (2, count). `size`, `difference` and `target` are places in a row of `values`.
extern "C" __global__ void phasor(float* values, const int* __restrict__ pairs, int count, int channels, int width,
                                  int size, int difference, int target) {
    const int pair = blockIdx.y * blockDim.x + threadIdx.x;
    if (pair >= count) return;
    float* row = values + (long long)blockIdx.x * width;
    const int one = pairs[pair], other = pairs[count + pair];
    const double chord = 2 * sin(3.141592653589793 * (other - one) / channels);
    auto log_distance = [&](int place) {
        const double first = row[place + one], second = row[place + other];
        return log(sqrt(square(first - second) + first * second * square(chord)) + FLOOR);
    };
    const double of_sizes = log_distance(size);
    row[target + pair] = of_sizes;
    row[target + count + pair] = of_sizes - log_distance(difference);
}

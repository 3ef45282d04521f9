// Finds heartbeats, and describes each against the person's own recent beats.
//
// wave, band: rings of one channel. history: a longer ring of the wave. shapes: (3, POINTS). features: (windows,
// columns). told: (windows, 2), pinned. Each sample depends on all before it, so one thread does the work, with
// its state in registers and shared memory. Times named `at` are samples, and intervals are seconds.

constexpr int POINTS = 66, QRS = 20, R = 30, T = 43, WIDTH = 20;  // A shape's points, and where its parts begin.
constexpr double POINT_S = 1.0 / 120, LONGEST_S = 2.5, TINY = 1e-30;

struct Memory {
    double smooth, power, floor;  // The band's power, smoothed once and twice, and the envelope's low level.
    double peak, peak_at;         // The envelope's peak that waits to be judged.
    double level, noise;          // The usual peaks that are beats, and that aren't.
    double last, last_at, found;  // The latest beat's peak, and the count of beats.
    double pending, beat_at;      // Whether that beat has yet to be described, and its tip.
    double before, previous;      // The interval before it, and the one before that.
    double usual, long_term, mean, uneven;  // Intervals: of timely beats, of minutes, of the last few; their change.
    double qrs_doubt, p_doubt, described;   // How unlike the usual beat these parts usually are.
};

struct History {
    float* values;
    int mask;
    long long now;
    __device__ double operator[](long long time) const { return time < 0 ? 0.0 : values[min(time, now) & mask]; }
};

// The sum of products of two shapes about their means.
__device__ double moment(const double* one, const double* other, int start, int stop) {
    double sum_one = 0, sum_other = 0, products = 0;
    for (int point = start; point < stop; ++point)
        sum_one += one[point], sum_other += other[point], products += one[point] * other[point];
    return products - sum_one * sum_other / (stop - start);
}

__device__ double size_of(const double* shape, int start, int stop) {
    return sqrt(fmax(moment(shape, shape, start, stop), 0.0) + TINY);
}

__device__ double likeness(const double* one, const double* other, int start, int stop) {
    return moment(one, other, start, stop) / (size_of(one, start, stop) * size_of(other, start, stop));
}

// A wide complex is large for its slopes.
__device__ double slowness(const double* shape) {
    double steps = TINY;
    for (int point = QRS + 1; point < T; ++point)
        steps += (shape[point] - shape[point - 1]) * (shape[point] - shape[point - 1]);
    return log(size_of(shape, QRS, T) / sqrt(steps));
}

__device__ void cut(History history, long long centre, const int* offsets, int start, int stop, double* shape) {
    for (int point = start; point < stop; ++point) shape[point] = history[centre + offsets[point]];
}

// Writes the pending beat's features, and then lets it shape what is usual.
__device__ void describe(History history, double* shapes, const int* offsets, Memory& m, double rate_hz, double after,
                         float* row) {
    double *typical = shapes, *prior = shapes + POINTS, *own = shapes + 2 * POINTS;
    const double count = ++m.described;
    const int step = max(int(rate_hz / 300), 1), reach = count > 1 ? int(0.04 * rate_hz) / step * step : 0;
    const long long tip = m.beat_at;
    long long centre = tip;
    double best = -2;
    for (long long at = tip - reach; at <= tip + reach; at += step) {  // The tip may be an R wave, or an S wave.
        cut(history, at, offsets, QRS, T, own);
        if (const double alike = likeness(own, typical, QRS, T); alike > best) best = alike, centre = at;
    }
    cut(history, centre, offsets, 0, POINTS, own);
    if (count == 1) {
        for (int point = 0; point < POINTS; ++point) typical[point] = prior[point] = own[point];
        m.before = m.previous = m.usual = m.long_term = after;
    }
    const double before = m.before, size = size_of(own, QRS, T), t_size = size_of(own, T, POINTS);
    const double early = log(before / m.usual), change = log(before / m.previous);
    const double qrs = likeness(own, typical, QRS, T), p = likeness(own, typical, 0, QRS + 2);
    const double qrs_doubt = log(1.005 - qrs), p_doubt = log(1.02 - p);
    if (count <= 2) m.qrs_doubt = qrs_doubt, m.p_doubt = p_doubt;
    const double found[WIDTH] = {
        early, log(after / m.usual), log(after / before), change,
        log(m.previous / m.usual), log(before / m.long_term), m.uneven, early / (m.uneven + 0.02),
        qrs, log(size / size_of(typical, QRS, T)), p, likeness(own, typical, T, POINTS),
        qrs_doubt - m.qrs_doubt, p_doubt - m.p_doubt, likeness(own, prior, QRS, T),
        slowness(own), slowness(own) - slowness(typical), log(t_size / size),
        log(t_size / size_of(typical, T, POINTS)), log(m.last / m.level)};
    for (int place = 0; place < WIDTH; ++place) row[place] = found[place];

    // An early or a strange beat counts for little, so that even one in every second place doesn't become usual.
    const bool is_timely = early > -0.15;
    const double share = (is_timely ? 1 : 0.1) * (count < 8 || qrs > 0.8 ? 1 : 0.25) * fmax(1 / count, 1.0 / 48);
    for (int point = 0; point < POINTS; ++point) {
        typical[point] += share * (own[point] - typical[point]);
        prior[point] = own[point];
    }
    m.qrs_doubt += share * (qrs_doubt - m.qrs_doubt), m.p_doubt += share * (p_doubt - m.p_doubt);
    m.usual *= exp(fmax(1 / count, 1.0 / 8) * (is_timely ? fmin(early, 0.15) : -0.03));
    m.long_term += fmax(1 / count, 1.0 / 200) * (before - m.long_term);
    m.uneven += fmax(1 / count, 1.0 / 24) * (fmin(fabs(change), 2 * m.uneven + 0.02) - m.uneven);
    m.previous = before;
}

// A beat stands out from the noise, and is no T wave. After a long pause, a smaller peak will do.
__device__ bool is_beat(const Memory& m, double rate_hz) {
    const double since = (m.peak_at - m.last_at) / rate_hz, usual = m.mean ? m.mean : 0.8;
    if (m.peak <= 3.3 * m.floor) return false;
    if (m.found == 0) return true;
    if (since < 0.2 || (since < fmin(0.4, 0.55 * usual) && m.peak < 0.55 * m.last)) return false;
    const double fading = fmin(LONGEST_S / since, 1.0), least = 0.25 * fading * fading * m.level;
    return m.peak > fmax(least, fmin(1.6 * m.noise, 2 * least));
}

__device__ void accept(Memory& m, long long tip) {
    m.level *= pow(fmin(m.peak / m.level, 1.5), 0.125);
    m.last = m.peak, m.last_at = m.peak_at, m.beat_at = tip, m.pending = 1, m.peak = 0;
}

// The sample that sticks out the most, in the time by which the envelope may lag.
__device__ long long tip_of(History history, long long peak_at, double rate_hz) {
    const long long side = 0.05 * rate_hz;
    long long tip = peak_at;
    double best = -1;
    for (long long time = max(peak_at - (long long)(0.13 * rate_hz), side); time <= peak_at; ++time)
        if (const double height = fabs(history[time] - (history[time - side] + history[time + side]) / 2);
            height > best)
            tip = time, best = height;
    return tip;
}

extern "C" __global__ void __launch_bounds__(WARP)
beats(const float* __restrict__ wave, const float* __restrict__ band, float* history_values, double* kept_shapes,
      Memory* kept, float* features, float* told, const long long* __restrict__ cursor, double rate_hz,
      int history_mask, int mask, int hop, int columns, int column, int hops) {
    __shared__ double shapes[3 * POINTS];
    __shared__ int offsets[POINTS];
    for (int place = threadIdx.x; place < 3 * POINTS; place += WARP) shapes[place] = *cursor ? kept_shapes[place] : 0;
    for (int point = threadIdx.x; point < POINTS; point += WARP)
        offsets[point] = floor(__dmul_rn((point - R) * POINT_S, rate_hz) + 0.5);
    for (int place = threadIdx.x; place < hops * WIDTH; place += WARP)
        features[(long long)(place / WIDTH) * columns + column + place % WIDTH] = 0;
    __syncwarp();
    if (threadIdx.x == 0) {
        const double smoothing = 1 / (1 + 0.022 * rate_hz);
        Memory m = *cursor ? *kept : Memory{};
        for (int index = 0; index < hops; ++index) {
            const long long last = *cursor + (long long)(index + 1) * hop - 1;
            float age = 0, heart_rate = 0;
            for (long long time = last + 1 - hop; time <= last; ++time) {
                history_values[time & history_mask] = wave[time & mask];
                const History history = {history_values, history_mask, time};
                const double value = band[time & mask];
                m.smooth += smoothing * (value * value - m.smooth);
                const bool is_rising = m.smooth > m.power;
                m.power += smoothing * (m.smooth - m.power);
                const double envelope = sqrt(m.power);
                m.floor += (envelope - m.floor) / fmin(rate_hz * (envelope < m.floor ? 0.25 : 4), time + 1.0);

                // A small peak may be a P wave, so it waits for longer.
                const double wait_s = m.peak > 0.7 * m.level && m.found > 2 ? 0.1 : 0.25;
                bool is_found = false;
                long long tip = time;
                if (is_rising && envelope > m.peak) {
                    m.peak = envelope, m.peak_at = time;
                } else if (m.peak && time - m.peak_at >= wait_s * rate_hz) {
                    tip = tip_of(history, m.peak_at, rate_hz);
                    if (m.pending && m.peak_at - m.last_at < 0.27 * rate_hz && m.peak > m.last) {  // That was a P wave.
                        m.before += fmax(tip - m.beat_at, 0.0) / rate_hz;
                        accept(m, tip);
                    } else if (!(is_found = is_beat(m, rate_hz))) {
                        m.noise += (m.peak - m.noise) / 8, m.peak = 0;
                    }
                }

                // A far larger peak so soon after the start shows that those before it were no beats.
                if (is_found && m.found < 6 && m.peak > 2.5 * m.level) m.found = m.pending = m.mean = m.described = 0;
                const double after = fmax((tip - m.beat_at) / rate_hz, 0.15);
                if (is_found && m.found) m.mean += fmax(1 / m.found, 1.0 / 6) * (fmin(after, 2 * LONGEST_S) - m.mean);
                // The pending beat doesn't wait for the next to be certain, but only for its first slope.
                const double least = fmax(0.4 * m.level, after < 0.45 ? 0.55 * m.last : 0);
                const bool is_coming = is_rising && envelope > least && time - m.last_at >= 0.27 * rate_hz;
                if (m.pending && (is_found || is_coming || after >= LONGEST_S)) {
                    describe(history, shapes, offsets, m, rate_hz, after,
                             features + (long long)index * columns + column);
                    age = last - m.beat_at, heart_rate = m.mean ? 60 / m.mean : 0, m.pending = 0;
                }
                if (is_found) {
                    m.before = fmin(after, LONGEST_S);
                    if (++m.found == 1 || after > 2 * LONGEST_S) m.level = m.peak;
                    accept(m, tip);
                }
            }
            told[2 * index] = age, told[2 * index + 1] = heart_rate;
        }
        *kept = m;
    }
    __syncwarp();
    for (int place = threadIdx.x; place < 3 * POINTS; place += WARP) kept_shapes[place] = shapes[place];
}

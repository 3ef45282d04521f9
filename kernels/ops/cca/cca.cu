// Adds `share` times the largest squared canonical correlation of a window with a stimulus's waves to its feature.
// The first band starts the sum, and the last takes its logarithm.
//
// source: a ring. covariances: (windows, channels, channels). waves: (stimuli, window, count), orthonormal.
// A block takes one window and one stimulus. The waves' products with the channels lie under the channels' own, so
// one Cholesky factorisation whitens them. Repeated squaring then finds the largest eigenvalue of their square.

constexpr int MOST_WAVES = 12, SQUARINGS = 24;
constexpr double RIDGE = 1e-9, FLOOR = 1e-6;

extern "C" __global__ void cca(const float* __restrict__ source, const double* __restrict__ covariances,
                               const double* __restrict__ waves, float* __restrict__ features,
                               const long long* __restrict__ cursor, double share, int channels, int count, int mask,
                               int hop, int window, int width, int column, int is_first, int is_last) {
    extern __shared__ double matrix[];  // (channels + count, channels)
    __shared__ double square[MOST_WAVES * MOST_WAVES], powers[2][MOST_WAVES * MOST_WAVES];
    const double* covariance = covariances + (long long)blockIdx.x * channels * channels;
    const double* own = waves + (long long)blockIdx.y * window * count;
    const long long start = window_start(cursor, blockIdx.x, hop, window);
    const int rows = channels + count;

    double trace = 0;
    for (int channel = 0; channel < channels; ++channel) trace += covariance[channel * (channels + 1)];
    for (int place = threadIdx.x; place < rows * channels; place += blockDim.x) {
        const int row = place / channels, channel = place % channels;
        double sum = 0;
        if (row < channels) sum = window * (covariance[place] + (row == channel) * (RIDGE * trace / channels + 1e-30));
        else {
            const double origin = source[ring_row(start, mask, channels) + channel];
#pragma unroll 8
            for (int time = 0; time < window; ++time)
                sum += own[time * count + row - channels] * (source[ring_row(start + time, mask, channels) + channel] - origin);
        }
        matrix[place] = sum;
    }
    for (int step = 0; step < channels; ++step) {
        __syncthreads();
        const double pivot = matrix[step * (channels + 1)];
        for (int place = (step + 1) * channels + threadIdx.x; place < rows * channels; place += blockDim.x) {
            const int channel = place % channels;
            if (channel > step) matrix[place] -= matrix[place - channel + step] * matrix[step * channels + channel] / pivot;
        }
    }
    __syncthreads();
    for (int place = threadIdx.x; place < count * count; place += blockDim.x) {
        const double *first = matrix + (channels + place / count) * channels, *second = matrix + (channels + place % count) * channels;
        double sum = 0;
        for (int channel = 0; channel < channels; ++channel) sum += first[channel] * second[channel] / matrix[channel * (channels + 1)];
        square[place] = powers[0][place] = sum;
    }
    for (int step = 0; step < SQUARINGS; ++step) {
        __syncthreads();
        const double* power = powers[step % 2];
        trace = 1e-100;
        for (int wave = 0; wave < count; ++wave) trace += power[wave * (count + 1)];
        for (int place = threadIdx.x; place < count * count; place += blockDim.x) {
            double sum = 0;
            for (int wave = 0; wave < count; ++wave) sum += power[place / count * count + wave] * power[wave * count + place % count];
            powers[1 - step % 2][place] = sum / (trace * trace);
        }
    }
    __syncthreads();
    if (threadIdx.x > 0) return;
    double product = 0;
    trace = 1e-100;
    for (int place = 0; place < count * count; ++place) product += square[place] * powers[SQUARINGS % 2][place];
    for (int wave = 0; wave < count; ++wave) trace += powers[SQUARINGS % 2][wave * (count + 1)];
    float* feature = features + (long long)blockIdx.x * width + column + blockIdx.y;
    const double sum = (is_first ? 0 : *feature) + share * product / trace;
    *feature = is_last ? log(sum + FLOOR) : sum;
}

// The covariance between channels in each window, in float64.
//
// source: a ring. templates: (window, fixed), which are the first channels. covariances: (windows, channels, channels).
// A block takes one window and a SIDE x SIDE tile of the upper triangle, and a thread one entry of it.
// Samples pass through shared memory, DEPTH at a time. Each has its channel's first sample subtracted,
// so that one pass gives the covariance without cancellation, whatever the offset.

constexpr int SIDE = 16;
constexpr int DEPTH = 128;

extern "C" __global__ void covariance(const float* __restrict__ source, const float* __restrict__ templates,
                                      double* __restrict__ covariances, const long long* __restrict__ cursor,
                                      int channels, int fixed, int mask, int hop, int window) {
    if (blockIdx.y > blockIdx.z) return;
    __shared__ double tiles[2][DEPTH][SIDE];
    const int start = window_start(cursor, blockIdx.x, hop, window) & mask;

    // A template is read as a ring that starts at 0 and never wraps, so that no load stands behind a branch.
    auto at = [&](int side, int time) {
        const int channel = min((side == 0 ? blockIdx.y : blockIdx.z) * SIDE + threadIdx.x, channels - 1);
        const bool is_fixed = channel < fixed;
        const float* own = is_fixed ? templates + channel : source + (channel - fixed);
        const int row = ((is_fixed ? 0 : start) + min(time, window - 1)) & mask;
        return own[(long long)row * (is_fixed ? fixed : channels - fixed)];
    };
    float fetched[2][DEPTH / SIDE];
    auto fetch = [&](int base) {
#pragma unroll
        for (int index = 0; index < 2 * DEPTH / SIDE; ++index)
            fetched[index % 2][index / 2] = at(index % 2, base + index / 2 * SIDE + threadIdx.y);
    };
    const double origins[2] = {at(0, 0), at(1, 0)};
    fetch(0);

    double product = 0, row_sum = 0, column_total = 0;
    for (int base = 0; base < window; base += DEPTH) {
#pragma unroll
        for (int index = 0; index < 2 * DEPTH / SIDE; ++index)
            tiles[index % 2][index / 2 * SIDE + threadIdx.y][threadIdx.x] = fetched[index % 2][index / 2] - origins[index % 2];
        fetch(base + DEPTH);
        __syncthreads();
        const int depth = min(DEPTH, window - base);
#pragma unroll 8
        for (int time = 0; time < depth; ++time) {
            const double left = tiles[0][time][threadIdx.y], right = tiles[1][time][threadIdx.x];
            product += left * right;
            row_sum += left;
            column_total += right;
        }
        __syncthreads();
    }

    const int row = blockIdx.y * SIDE + threadIdx.y, column = blockIdx.z * SIDE + threadIdx.x;
    if (row > column || column >= channels) return;
    double* matrix = covariances + (long long)blockIdx.x * channels * channels;
    const double value = (product - row_sum * column_total / window) / window;
    matrix[row * channels + column] = value;
    matrix[column * channels + row] = value;
}

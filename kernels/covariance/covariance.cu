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
    const long long start = window_start(cursor, blockIdx.x, hop, window);

    double product = 0, row_sum = 0, column_total = 0;
    for (int base = 0; base < window; base += DEPTH) {
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const int channel = min((side == 0 ? blockIdx.y : blockIdx.z) * SIDE + threadIdx.x, channels - 1);
            auto at = [&](int time) {
                return *(channel < fixed ? templates + min(time, window - 1) * fixed + channel
                                         : source + ring_row(start + time, mask, channels - fixed) + (channel - fixed));
            };
            const double origin = at(0);
#pragma unroll
            for (int step = 0; step < DEPTH / SIDE; ++step) {
                const int time = step * SIDE + threadIdx.y;
                tiles[side][time][threadIdx.x] = at(base + time) - origin;
            }
        }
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

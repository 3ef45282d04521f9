// An SVM's margin for each pair of classes, and from them the classes' probabilities.
//
// hidden: (windows, vectors), the kernel's values. coefficients: (classes - 1, vectors).
// results: (windows, classes), or (windows, pairs) of margins unless `coupled`.
// A block takes one window, and a warp one class at a time, with all its pairs. So each margin is summed twice,
// and no memory grows with the square of the classes.

__device__ inline double class_sum(const float* __restrict__ values, const double* __restrict__ coefficients,
                                   const int* __restrict__ ends, int target) {
    double sum = 0;
#pragma unroll 8
    for (int vector = (target ? ends[target - 1] : 0) + threadIdx.x; vector < ends[target]; vector += WARP)
        sum += coefficients[vector] * values[vector];
    return sum;
}

extern "C" __global__ void __launch_bounds__(512)
decide(const float* __restrict__ hidden, float* __restrict__ results, const int* __restrict__ ends,
       const double* __restrict__ coefficients, const double* __restrict__ bias, const double* __restrict__ slopes,
       int classes, int vectors, int coupled) {
    extern __shared__ double shares[];
    const long long window = blockIdx.x, pairs = classes * (classes - 1) / 2;
    const float* values = hidden + window * vectors;
    for (int target = threadIdx.y; target < classes; target += blockDim.y) {
        double against = 1;
        for (int rival = 0; rival < classes; ++rival) {
            if (rival == target) continue;
            const int one = min(target, rival), other = max(target, rival);
            const int pair = one * (2 * classes - one - 1) / 2 + other - one - 1;
            const double margin = bias[pair] + warp_sum(class_sum(values, coefficients + (other - 1LL) * vectors, ends, one) +
                                                        class_sum(values, coefficients + (long long)one * vectors, ends, other));
            if (!coupled && target == one && threadIdx.x == 0) results[window * pairs + pair] = margin;
            const double log_odds = fmin(fmax(slopes[pair] * margin, -80.0), 80.0);
            against += exp(target == one ? -log_odds : log_odds) + (margin - margin);  // NaN unless it is finite.
        }
        if (threadIdx.x == 0) shares[target] = 1 / against;
    }
    __syncthreads();
    if (threadIdx.y > 0 || !coupled) return;
    double total = 0;
    for (int target = threadIdx.x; target < classes; target += WARP) total += shares[target];
    total = warp_sum(total);
    for (int target = threadIdx.x; target < classes; target += WARP) results[window * classes + target] = shares[target] / total;
}

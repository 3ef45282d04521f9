// weights * row + bias, or its softmax, for each window's row of features, in float64.
//
// features: (windows, width). weights: (classes, width). scores: (windows, classes).
// A block takes one window, and a warp one class at a time. The margins meet in shared memory.

extern "C" __global__ void linear(const float* __restrict__ features, const double* __restrict__ weights,
                                  const double* __restrict__ bias, float* __restrict__ scores,
                                  int width, int classes, int softmax) {
    extern __shared__ double margins[];
    const float* row = features + (long long)blockIdx.x * width;
    for (int target = threadIdx.y; target < classes; target += blockDim.y) {
        double sum = 0;
#pragma unroll 4
        for (int index = threadIdx.x; index < width; index += WARP)
            sum += weights[(long long)target * width + index] * row[index];
        sum = warp_sum(sum);
        if (threadIdx.x > 0) continue;
        if (softmax) margins[target] = sum + bias[target];
        else scores[(long long)blockIdx.x * classes + target] = sum + bias[target];
    }
    __syncthreads();
    if (threadIdx.y > 0 || !softmax) return;

    double largest = margins[0], total = 0;
    for (int target = 1; target < classes; ++target) largest = fmax(largest, margins[target]);
    for (int target = threadIdx.x; target < classes; target += WARP) total += exp(margins[target] - largest);
    total = warp_sum(total);
    for (int target = threadIdx.x; target < classes; target += WARP)
        scores[(long long)blockIdx.x * classes + target] = exp(margins[target] - largest) / total;
}

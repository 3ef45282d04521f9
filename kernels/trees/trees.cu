// The mean, over trees, of the leaf that each window's row of features reaches.
//
// features: (windows, width). splits: (feature, threshold bits, left, right), where a negative link is the
// leaf ~link. leaves: (leaves, classes). scores: (windows, classes).
// A block takes one window, and copies its first `cached` features to shared memory. A thread walks one
// tree at a time. Then a warp adds up one class over those trees, in a fixed order.

extern "C" __global__ void trees(const float* __restrict__ features, const int* __restrict__ roots,
                                 const int4* __restrict__ splits, const float* __restrict__ leaves,
                                 float* __restrict__ scores, int width, int cached, int count, int classes) {
    extern __shared__ double sums[];
    int* reached = (int*)(sums + classes);
    float* cache = (float*)(reached + blockDim.x);
    const float* row = features + (long long)blockIdx.x * width;
    const int lane = threadIdx.x % WARP;

    for (int index = threadIdx.x; index < cached; index += blockDim.x) cache[index] = row[index];
    for (int target = threadIdx.x; target < classes; target += blockDim.x) sums[target] = 0;
    __syncthreads();

    for (int base = 0; base < count; base += blockDim.x) {
        const int walking = min((int)blockDim.x, count - base);
        if (threadIdx.x < walking) {
            int link = roots[base + threadIdx.x];
            while (link >= 0) {
                const int4 split = splits[link];
                const float value = split.x < cached ? cache[split.x] : row[split.x];
                link = value <= __int_as_float(split.y) ? split.z : split.w;
            }
            reached[threadIdx.x] = ~link;
        }
        __syncthreads();
        for (int target = threadIdx.x / WARP; target < classes; target += blockDim.x / WARP) {
            double sum = 0;
#pragma unroll 4
            for (int tree = lane; tree < walking; tree += WARP) sum += leaves[(long long)reached[tree] * classes + target];
            sum = warp_sum(sum);
            if (lane == 0) sums[target] += sum;
        }
        __syncthreads();
    }
    for (int target = threadIdx.x; target < classes; target += blockDim.x)
        scores[(long long)blockIdx.x * classes + target] = sums[target] / count;
}

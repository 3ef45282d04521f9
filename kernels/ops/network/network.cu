// The hidden layer of a network. The layer after it is the work of linear.cu or svm.cu.
//
// features: (windows, width). units: (count, width). hidden: (windows, count).
// blockIdx.y is the window, and a warp takes one unit. A sum has the same bits for any number of windows.

enum Activation { RELU, TANH, GAUSSIAN };

extern "C" __global__ void activate(const float* __restrict__ features, const float* __restrict__ centre,
                                    const float* __restrict__ scales, const float* __restrict__ units,
                                    const float* __restrict__ offsets, float* __restrict__ hidden,
                                    int count, int width, int activation) {
    const int unit = blockIdx.x * blockDim.y + threadIdx.y;
    if (unit >= count) return;
    const float *row = features + (long long)blockIdx.y * width, *own = units + (long long)unit * width;
    float sum = 0;
#pragma unroll 4
    for (int index = threadIdx.x; index < width; index += WARP) {
        const float value = (row[index] - centre[index]) * scales[index], difference = value - own[index];
        sum += activation == GAUSSIAN ? difference * difference : value * own[index];
    }
    sum = warp_sum(sum);
    if (threadIdx.x > 0) return;
    const float offset = offsets[unit];
    const float value = activation == GAUSSIAN ? expf(-offset * sum)
                        : activation == TANH   ? tanhf(sum + offset)
                                               : fmaxf(sum + offset, 0);
    hidden[(long long)blockIdx.y * count + unit] = value + (sum - sum);  // NaN unless it is finite.
}

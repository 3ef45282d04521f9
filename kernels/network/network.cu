// The two layers of a network. A softmax after the second is the work of linear.cu.
//
// features: (windows, width). units: (count, width). hidden: (windows, count). weights: (outputs, count).
// In both kernels blockIdx.y is the window, and a warp takes one unit or one output. A sum has the same order,
// and so the same bits, for any number of windows.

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

extern "C" __global__ void read_out(const float* __restrict__ hidden, const double* __restrict__ weights,
                                    const double* __restrict__ bias, float* __restrict__ results,
                                    int outputs, int count) {
    const int output = blockIdx.x * blockDim.y + threadIdx.y;
    if (output >= outputs) return;
    double sum = 0;
#pragma unroll 4
    for (int unit = threadIdx.x; unit < count; unit += WARP)
        sum += weights[(long long)output * count + unit] * hidden[(long long)blockIdx.y * count + unit];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) results[(long long)blockIdx.y * outputs + output] = sum + bias[output];
}

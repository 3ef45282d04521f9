// One step of Adam on a batch, for a perceptron with one layer of ReLU units.
//
// A layer is (3, units, inputs + 1): its weights with the bias last, then their two moments.
// The batch is the rows order[start], order[start + 1] and so on. hidden and blame are (batch, units), and errors
// is (batch, outputs). No sum uses atomics, so a seed gives the same bits in every run.

constexpr int SLICES = 8, TILE = 4;
constexpr float FIRST_RATE = 0.1f, SECOND_RATE = 0.001f, EPSILON = 1e-8f;

// The warp's product of a unit's weights and the inputs, with the bias.
__device__ inline float weigh(const float* __restrict__ weights, const float* inputs, int count) {
    float sum = 0;
#pragma unroll 8
    for (int index = threadIdx.x; index < count; index += WARP) sum += weights[index] * inputs[index];
    return warp_sum(sum) + weights[count];
}

// Turns a row's outputs into the loss's gradient. A single output is a margin over a class whose margin is 0.
__device__ inline void compare(float* error, const float* __restrict__ answer, int outputs, float weight, bool classifies) {
    float largest = outputs == 1 ? 0 : error[0], total = 0;
    if (classifies) {
        for (int output = 0; output < outputs; ++output) largest = fmaxf(largest, error[output]);
        for (int output = threadIdx.x; output < outputs; output += WARP) total += expf(error[output] - largest);
        total = warp_sum(total) + (outputs == 1 ? expf(-largest) : 0);
        __syncwarp();
    }
    for (int output = threadIdx.x; output < outputs; output += WARP)
        error[output] = weight * ((classifies ? expf(error[output] - largest) / total : error[output]) - answer[output]);
}

// Forward and back. A block takes one row of the batch, and a warp one unit at a time.
extern "C" __global__ void __launch_bounds__(1024)
propagate(const float* __restrict__ rows, const int* __restrict__ order, const float* __restrict__ first,
          const float* __restrict__ second, float* hidden, float* blame, float* errors, int width, int units, int outputs,
          const float* __restrict__ answers, const float* __restrict__ weights, int classifies, int start) {
    const long long row = order[start + blockIdx.x], place = blockIdx.x;
    float *own = hidden + place * units, *error = errors + place * outputs;
    for (int unit = threadIdx.y; unit < units; unit += blockDim.y) {
        const float sum = weigh(first + unit * (width + 1LL), rows + row * width, width);
        if (threadIdx.x == 0) own[unit] = sum < 0 ? 0 : sum;
    }
    __syncthreads();
    for (int output = threadIdx.y; output < outputs; output += blockDim.y) {
        const float sum = weigh(second + output * (units + 1LL), own, units);
        if (threadIdx.x == 0) error[output] = sum;
    }
    __syncthreads();
    if (threadIdx.y == 0) compare(error, answers + row * outputs, outputs, weights[row], classifies);
    __syncthreads();
    for (int unit = threadIdx.y * WARP + threadIdx.x; unit < units; unit += blockDim.y * WARP) {
        float sum = 0;
        for (int output = 0; output < outputs; ++output) sum += error[output] * second[output * (units + 1LL) + unit];
        blame[place * units + unit] = own[unit] == 0 ? 0 : sum;
    }
}

// The gradient and the update, for both layers. plan: (steps, 2), the step size and 1 / the batch's weight.
// A block of (WARP, SLICES) threads takes 32 inputs of TILE units, and each slice takes a part of the batch.
extern "C" __global__ void __launch_bounds__(WARP * SLICES)
descend(const float* __restrict__ rows, const int* __restrict__ order, float* first, float* second,
        const float* __restrict__ hidden, const float* __restrict__ blame, const float* __restrict__ errors,
        int width, int units, int outputs, const float* __restrict__ plan, float penalty, int first_tiles,
        int start, int batch, int step) {
    __shared__ float parts[SLICES][TILE][WARP];
    const bool is_first = blockIdx.x < first_tiles;
    const int inputs = is_first ? width : units, count = is_first ? units : outputs, across = inputs / WARP + 1;
    const int tile = blockIdx.x - (is_first ? 0 : first_tiles);
    const int input = tile % across * WARP + threadIdx.x, base = tile / across * TILE;
    const float *values = is_first ? rows : hidden, *deltas = is_first ? blame : errors;

    float sums[TILE] = {};
#pragma unroll 8
    for (int place = threadIdx.y; place < batch; place += SLICES) {
        const long long row = is_first ? order[start + place] : place;
        const float value = input < inputs ? values[row * inputs + input] : 1;
#pragma unroll
        for (int unit = 0; unit < TILE; ++unit)
            sums[unit] += value * deltas[(long long)place * count + min(base + unit, count - 1)];
    }
#pragma unroll
    for (int unit = 0; unit < TILE; ++unit) parts[threadIdx.y][unit][threadIdx.x] = sums[unit];
    __syncthreads();

    const int unit = base + threadIdx.y;
    if (threadIdx.y >= TILE || unit >= count || input > inputs) return;
    const long long size = count * (inputs + 1LL);
    float* weight = (is_first ? first : second) + unit * (inputs + 1LL) + input;
    float gradient = input < inputs ? penalty * *weight : 0;
    for (int slice = 0; slice < SLICES; ++slice) gradient += parts[slice][threadIdx.y][threadIdx.x];
    gradient *= plan[2 * step + 1];
    const float mean = weight[size] += FIRST_RATE * (gradient - weight[size]);
    const float square = weight[2 * size] += SECOND_RATE * (gradient * gradient - weight[2 * size]);
    *weight -= plan[2 * step] * mean / (sqrtf(square) + EPSILON);
}

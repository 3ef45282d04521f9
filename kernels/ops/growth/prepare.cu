// The training rows in the forms that growth needs: columns, sort keys, bins, and each tree's sample.

// columns (features, rows) from matrix (rows, features). A block of (WARP, 8) threads turns a square of 32.
extern "C" __global__ void transpose(const float* __restrict__ matrix, float* __restrict__ columns, int rows, int features) {
    __shared__ float square[WARP][WARP + 1];
    const long long row = blockIdx.x * WARP, feature = blockIdx.y * WARP;
    for (int line = threadIdx.y; line < WARP; line += blockDim.y)
        if (row + line < rows && feature + threadIdx.x < features)
            square[line][threadIdx.x] = matrix[(row + line) * features + feature + threadIdx.x];
    __syncthreads();
    for (int line = threadIdx.y; line < WARP; line += blockDim.y)
        if (feature + line < features && row + threadIdx.x < rows)
            columns[(feature + line) * rows + row + threadIdx.x] = square[threadIdx.x][line];
}

// Keys that one radix sort puts in order of feature, then of value. A thread takes one value.
extern "C" __global__ void sort_keys(const float* __restrict__ columns, unsigned long long* __restrict__ keys, int rows, int values) {
    const int place = blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= values) return;
    const unsigned bits = __float_as_uint(columns[place]);
    keys[place] = (unsigned long long)(place / rows) << 32 | (bits >> 31 ? ~bits : bits | 1u << 31);
}

// bins (rows, features): how many of the feature's inner fences lie below the value. fences: (features, BINS + 1).
// A block of (WARP, 8) threads takes 32 features of many rows, with their fences in shared memory.
extern "C" __global__ void digitise(const float* __restrict__ matrix, const float* __restrict__ fences,
                                    unsigned char* __restrict__ bins, int rows, int features) {
    __shared__ float cached[BINS][WARP];
    const int feature = blockIdx.y * WARP + threadIdx.x;
    for (int fence = threadIdx.y; fence < BINS && feature < features; fence += blockDim.y)
        cached[fence][threadIdx.x] = fences[(long long)feature * (BINS + 1) + fence];
    __syncthreads();
    if (feature >= features) return;
#pragma unroll 4
    for (long long row = blockIdx.x * blockDim.y + threadIdx.y; row < rows; row += gridDim.x * blockDim.y) {
        const float value = matrix[row * features + feature];
        int bin = 0;
#pragma unroll
        for (int step = BINS / 2; step > 0; step /= 2) bin += cached[bin + step][threadIdx.x] < value ? step : 0;
        bins[row * features + feature] = bin;
    }
}

// Adds each tree's bootstrap sample to counts (trees, rows). They are whole numbers, so the order doesn't matter.
extern "C" __global__ void bootstrap(float* counts, unsigned long long seed, int rows) {
    const int draw = blockIdx.x * blockDim.x + threadIdx.x;
    const long long row = __umul64hi(scramble(scramble(~(seed + blockIdx.y)) + draw), rows);
    if (draw < rows) atomicAdd(&counts[(long long)blockIdx.y * rows + row], 1.0f);
}

// A root with the rows that have weight, for each tree. A block takes a tree.
extern "C" __global__ void __launch_bounds__(1024)
plant(const Problem problem, int* __restrict__ order, Node* __restrict__ roots, unsigned long long seed) {
    const int tree = blockIdx.x, start = tree * problem.rows;
    int count = 0, added;
    for (int base = 0; base < problem.rows; base += blockDim.x) {
        const int row = base + threadIdx.x, used = row < problem.rows && weight_of(problem, tree, row) > 0;
        const int place = block_scan(used, added);
        if (used) order[start + count + place - 1] = row;
        count += added;
    }
    if (threadIdx.x == 0) roots[tree] = Node{scramble(seed + tree), tree, start, count, 0, 0, 0};
}

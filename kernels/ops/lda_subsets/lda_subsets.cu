// Fits LDA to one subset of the features on one split, and scores that split's test rows.
//
// A block takes one (subset, split). Its work space holds the subset's covariance, (size, stride), with the
// class means as further rows, in float64; then the weights, (size + 1, padded classes), in float32, whose last
// row is the bias. It lies in shared memory, or in `spill` if it is too large for that.
// The block factors the matrix together, a thread then solves for one class, and last a thread takes a test row.
// totals: (2, subsets, classes), the rows that were right and the sum of their margins.

constexpr int THREADS = 256;
constexpr int CLASS_GROUP = 8;
constexpr float NEVER = -1e30f;

// Cholesky's method in place. The rows below the matrix come out multiplied by the inverse of the factor.
__device__ inline void factor(double* matrix, int size, int rows, int stride, double least_pivot) {
    for (int pivot = 0; pivot < size; ++pivot) {
        const double root = sqrt(fmax(matrix[pivot * stride + pivot], least_pivot));
        __syncthreads();
        for (int row = pivot + threadIdx.x; row < rows; row += THREADS)
            matrix[row * stride + pivot] = row == pivot ? root : matrix[row * stride + pivot] / root;
        __syncthreads();
        for (int row = pivot + 1 + threadIdx.x / WARP; row < rows; row += THREADS / WARP)
            for (int column = pivot + 1 + threadIdx.x % WARP; column <= min(row, size - 1); column += WARP)
                matrix[row * stride + column] -= matrix[row * stride + pivot] * matrix[column * stride + pivot];
        __syncthreads();
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    lda_subsets(const double* __restrict__ covariances, const double* __restrict__ means,
                const unsigned char* __restrict__ present, const float* __restrict__ tests,
                const int* __restrict__ labels, const int* __restrict__ edges, const int* __restrict__ all_columns,
                const int* __restrict__ starts, unsigned long long* totals, double* spill, long long space,
                int first_subset, int subsets, int width, int classes, double shrinkage, double ridge,
                float margin_unit) {
    extern __shared__ __align__(16) double nearby[];
    const int subset = first_subset + blockIdx.x, split = blockIdx.y;
    const int* columns = all_columns + starts[subset];
    const int size = starts[subset + 1] - starts[subset], stride = size | 1, rows = size + classes;
    const int padded = (classes + CLASS_GROUP - 1) / CLASS_GROUP * CLASS_GROUP;
    double* matrix = spill ? spill + ((long long)split * gridDim.x + blockIdx.x) * space : nearby;
    float* weights = (float*)(matrix + (rows * stride + 1) / 2 * 2);

    const double* covariance = covariances + (long long)split * width * width;
    double trace = 0;
    for (int index = threadIdx.x % WARP; index < size; index += WARP)
        trace += covariance[(long long)columns[index] * (width + 1)];
    const double added = shrinkage * warp_sum(trace) / size + ridge;
    for (int index = threadIdx.x; index < rows * size; index += THREADS) {
        const int row = index / size, column = index % size;
        matrix[row * stride + column] =
            row < size ? (1 - shrinkage) * covariance[(long long)columns[row] * width + columns[column]] +
                             (row == column ? added : 0)
                       : means[((long long)split * classes + row - size) * width + columns[column]];
    }
    __syncthreads();
    factor(matrix, size, rows, stride, ridge);

    for (int target = threadIdx.x; target < padded; target += THREADS) {
        const bool known = target < classes && present[split * classes + target];
        double* solved = matrix + (size + target) * stride;
        double squares = 0;
        for (int index = size - 1; index >= 0; --index) {
            double value = 0;
            if (known) {
                value = solved[index];
                squares += value * value;
                for (int later = index + 1; later < size; ++later)
                    value -= matrix[later * stride + index] * solved[later];
                solved[index] = value /= matrix[index * stride + index];
            }
            weights[index * padded + target] = value;
        }
        weights[size * padded + target] = known ? -0.5 * squares : NEVER;
    }
    __syncthreads();

    // The matrix is no longer needed, and its space takes the block's totals.
    unsigned long long* sums = (unsigned long long*)matrix;
    const long long test_rows = edges[gridDim.y];
    for (int index = threadIdx.x; index < classes; index += THREADS) sums[index] = 0;
    __syncthreads();
    // Neighbouring rows mostly share a label, so a thread keeps its sums until the label changes.
    // One word holds both, with the count of right rows in its low bits.
    constexpr int COUNT_BITS = 21;
    int held = 0;
    long long sum = 0;
    for (int row = edges[split] + threadIdx.x; row < edges[split + 1]; row += THREADS) {
        const int label = labels[row];
        float own = NEVER, rival = NEVER;
        for (int group = 0; group < padded; group += CLASS_GROUP) {
            float odds[CLASS_GROUP];
#pragma unroll
            for (int member = 0; member < CLASS_GROUP; ++member) odds[member] = weights[size * padded + group + member];
#pragma unroll 8
            for (int index = 0; index < size; ++index) {
                const float value = tests[columns[index] * test_rows + row];
                const float4* pair = (const float4*)(weights + index * padded + group);
                const float4 low = pair[0], high = pair[1];
                const float own_weights[CLASS_GROUP] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
                for (int member = 0; member < CLASS_GROUP; ++member) odds[member] += own_weights[member] * value;
            }
#pragma unroll
            for (int member = 0; member < CLASS_GROUP; ++member)
                if (group + member == label) own = odds[member];
                else rival = fmaxf(rival, odds[member]);
        }
        if (label != held) {
            atomicAdd(sums + held, (unsigned long long)sum);
            held = label, sum = 0;
        }
        const float margin = own - rival;
        sum += __float2int_rn(margin / (1 + fabsf(margin)) * margin_unit) * (1LL << COUNT_BITS) + (margin > 0);
    }
    atomicAdd(sums + held, (unsigned long long)sum);
    __syncthreads();
    for (int target = threadIdx.x; target < classes; target += THREADS) {
        const long long both = sums[target];
        atomicAdd(totals + (long long)subset * classes + target, (unsigned long long)(both & ((1 << COUNT_BITS) - 1)));
        atomicAdd(totals + (long long)(subsets + subset) * classes + target, (unsigned long long)(both >> COUNT_BITS));
    }
}

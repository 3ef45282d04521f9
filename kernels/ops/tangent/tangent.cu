// The upper triangle of log(W C W'), for each window's covariance C and the whitener W.
//
// covariances: (windows, size, size) float64. features: (windows, width), written from `column` on.
// A block takes one window at a time. Its two work matrices are in shared memory, or in `spill`,
// (blocks, 2, size, size), where they don't fit.
//
// The logarithm comes from one-sided Jacobi rotations. They make the rows of a positive definite matrix
// orthogonal, and each row is then an eigenvector times its eigenvalue. A round of a tournament pairs
// every row with another, and a team of TEAM threads rotates each pair.

constexpr int TEAM = 8;
constexpr int MOST_SWEEPS = 40;
constexpr double ORTHOGONAL = 1e-22;  // Squared cosines between rows.
constexpr double CONVERGED = 1e-10;   // Convergence is quadratic: the sweep that sees no more is the last.

__device__ inline double team_sum(double value) {
    for (int distance = TEAM / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

// Makes two rows orthogonal, and says whether they were far from it. A team with no pair has size 0.
__device__ inline bool rotate(double* upper, double* lower, int size) {
    double upper_norm = 0, lower_norm = 0, product = 0;
    for (int index = threadIdx.x % TEAM; index < size; index += TEAM) {
        upper_norm += upper[index] * upper[index];
        lower_norm += lower[index] * lower[index];
        product += upper[index] * lower[index];
    }
    upper_norm = team_sum(upper_norm);
    lower_norm = team_sum(lower_norm);
    product = team_sum(product);
    if (!(product * product > ORTHOGONAL * upper_norm * lower_norm)) return false;

    // The half-angle formulas need two reciprocal roots, and no division.
    const double gap = lower_norm - upper_norm;
    const double inverse_radius = rsqrt(gap * gap + 4 * product * product);
    const double cosine_squared = 0.5 + 0.5 * fabs(gap) * inverse_radius;
    const double inverse_cosine = rsqrt(cosine_squared);
    const double cosine = cosine_squared * inverse_cosine;
    const double sine = (gap < 0 ? -product : product) * inverse_radius * inverse_cosine;
    for (int index = threadIdx.x % TEAM; index < size; index += TEAM) {
        const double first = upper[index], second = lower[index];
        upper[index] = cosine * first - sine * second;
        lower[index] = sine * first + cosine * second;
    }
    return product * product > CONVERGED * upper_norm * lower_norm;
}

__device__ inline void orthogonalise(double* matrix, int size) {
    const int rounds = size + size % 2 - 1, pairs = (rounds + 1) / 2;
    for (int sweep = 0; sweep < MOST_SWEEPS; ++sweep) {
        bool moved = false;
        for (int round = 0; round < rounds; ++round) {
            for (int base = 0; base < pairs; base += blockDim.x / TEAM) {
                const int pair = base + threadIdx.x / TEAM;
                const int upper = round + pair - (round + pair < rounds ? 0 : rounds);
                const int lower = pair == 0 ? rounds : round - pair + (round < pair ? rounds : 0);
                const bool plays = pair < pairs && lower < size;
                moved |= rotate(matrix + (plays ? upper * size : 0), matrix + (plays ? lower * size : 0),
                                plays ? size : 0);
            }
            __syncthreads();
        }
        if (!__syncthreads_or(moved)) return;
    }
}

extern "C" __global__ void __launch_bounds__(1024)
tangent(const double* __restrict__ covariances, const double* __restrict__ whitener,
        float* __restrict__ features, double* spill, int size, int width, int column, int windows,
        int spills, double ridge, double floor) {
    extern __shared__ double on_chip[];
    const int entries = size * size;
    double* matrix = spills ? spill + 2LL * blockIdx.x * entries : on_chip;
    double* other = matrix + entries;

    for (int window = blockIdx.x; window < windows; window += gridDim.x) {
        const double* covariance = covariances + (long long)window * entries;
        double trace = 0;
        for (int index = threadIdx.x % WARP; index < size; index += WARP) trace += covariance[index * (size + 1)];
        const double added = ridge * warp_sum(trace) / size + floor;

        for (int entry = threadIdx.x; entry < entries; entry += blockDim.x) {
            const int row = entry / size, place = entry % size;
            double sum = added * whitener[entry];
            for (int index = 0; index < size; ++index)
                sum += whitener[row * size + index] * covariance[index * size + place];
            other[place * size + row] = sum;
        }
        __syncthreads();
        for (int entry = threadIdx.x; entry < entries; entry += blockDim.x) {
            const int row = entry / size, place = entry % size;
            double sum = 0;
            for (int index = 0; index < size; ++index)
                sum += whitener[row * size + index] * other[index * size + place];
            matrix[entry] = sum;
        }
        __syncthreads();

        orthogonalise(matrix, size);

        for (int row = threadIdx.x; row < size; row += blockDim.x) {
            double squared = 1e-300;
            for (int index = 0; index < size; ++index) squared += matrix[row * size + index] * matrix[row * size + index];
            other[row] = 0.5 * log(squared) / squared;
        }
        __syncthreads();
        for (int entry = threadIdx.x; entry < entries; entry += blockDim.x) {
            const int row = entry / size, place = entry % size;
            if (place < row) continue;
            double sum = 0;
            for (int index = 0; index < size; ++index)
                sum += other[index] * matrix[index * size + row] * matrix[index * size + place];
            features[(long long)window * width + column + entry - row * (row + 1) / 2] =
                place == row ? sum : sum * 1.4142135623730951;
        }
        __syncthreads();
    }
}

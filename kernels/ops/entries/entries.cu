// Copies chosen entries of each window's matrix, or their logarithms, into its row of features.
//
// matrices: (windows, size) float64. features: (windows, width). blockIdx.x is the window. A thread takes an entry.

extern "C" __global__ void entries(const int* __restrict__ places, const double* __restrict__ matrices,
                                   float* __restrict__ features, int count, int size, int width, int column,
                                   int takes_log, double floor) {
    const long long window = blockIdx.x, index = blockIdx.y * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const double value = matrices[window * size + places[index]];
    features[window * width + column + index] = takes_log ? log(value + floor) : value;
}

// What comes before and after tangent.cu, to measure Riemannian distances.

// features: (windows, width), upper triangles. matrices: (windows, entries). A thread takes an entry.
extern "C" __global__ void unfold(const int* __restrict__ places, const float* __restrict__ features,
                                  double* __restrict__ matrices, int entries, int width) {
    const long long window = blockIdx.x, entry = blockIdx.y * blockDim.x + threadIdx.x;
    if (entry < entries) matrices[window * entries + entry] = features[window * width + places[entry]];
}

// The squared length of each of vectors: (windows * classes, width). A block of one warp takes a vector.
extern "C" __global__ void measure(const float* __restrict__ vectors, float* __restrict__ squares, int width) {
    const float* vector = vectors + (long long)blockIdx.x * width;
    double total = 0;
    for (int index = threadIdx.x; index < width; index += WARP) total += (double)vector[index] * vector[index];
    total = warp_sum(total);
    if (threadIdx.x == 0) squares[blockIdx.x] = total;
}

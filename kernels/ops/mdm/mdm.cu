// The squared length of each tangent vector, which is a Riemannian distance.
//
// vectors: (windows * classes, width). A block of one warp takes a vector.

extern "C" __global__ void measure(const float* __restrict__ vectors, float* __restrict__ squares, int width) {
    const float* vector = vectors + (long long)blockIdx.x * width;
    double total = 0;
    for (int index = threadIdx.x; index < width; index += WARP) total += (double)vector[index] * vector[index];
    total = warp_sum(total);
    if (threadIdx.x == 0) squares[blockIdx.x] = total;
}

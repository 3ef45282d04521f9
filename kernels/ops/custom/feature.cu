// Runs a plug-in's feature on each window. blockIdx.x is the window, and a thread takes one feature.

namespace plugin {
__device__ double feature(int index, Window window, Parameters parameters);
#ifndef PLUGGED
__device__ double feature(int index, Window window, Parameters parameters) { return 0; }
#endif
}

extern "C" __global__ void run_feature(const double* numbers, int size, const float* source, float* features,
                                       const long long* cursor, int count, int channels, int mask, int hop, int samples,
                                       int width, int column) {
    const int index = blockIdx.y * blockDim.x + threadIdx.x;
    const Window window = {source, window_start(cursor, blockIdx.x, hop, samples), mask, samples, channels};
    if (index < count) features[(long long)blockIdx.x * width + column + index] = plugin::feature(index, window, {numbers, size});
}

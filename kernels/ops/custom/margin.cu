// Runs a plug-in's classifier on each row. blockIdx.x is the window, and a thread takes one class.

namespace plugin {
__device__ double margin(int target, Row row, Parameters parameters);
#ifndef PLUGGED
__device__ double margin(int target, Row row, Parameters parameters) { return 0; }
#endif
}

extern "C" __global__ void run_margin(const double* numbers, int size, const float* features, float* margins, int width, int classes) {
    const long long window = blockIdx.x;
    const int target = blockIdx.y * blockDim.x + threadIdx.x;
    if (target < classes) margins[window * classes + target] = plugin::margin(target, {features + window * width, width}, {numbers, size});
}

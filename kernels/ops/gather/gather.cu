// Copies chosen columns of `rows`, (windows, row_width), into `features`, (windows, width), from `column` on.
//
// A block takes one window, and a thread one value at a time.

extern "C" __global__ void gather(const int* __restrict__ chosen, const float* __restrict__ rows,
                                  float* __restrict__ features, int count, int row_width, int width, int column) {
    for (int index = threadIdx.x; index < count; index += blockDim.x)
        features[(long long)blockIdx.x * width + column + index] =
            rows[(long long)blockIdx.x * row_width + chosen[index]];
}

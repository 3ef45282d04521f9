// Copies chosen columns of `rows`, (windows, row_width), or their logarithms, into `target`, (windows, width).
//
// Each of the two holds floats of 4 or of 8 bytes. blockIdx.x is the window, and a thread takes one value.

extern "C" __global__ void gather(const int* __restrict__ chosen, const void* __restrict__ rows,
                                  void* __restrict__ target, int count, int row_width, int width, int column,
                                  int row_bytes, int target_bytes, double log_floor) {
    const long long window = blockIdx.x, index = blockIdx.y * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const long long from = window * row_width + chosen[index], to = window * width + column + index;
    double value = row_bytes == 8 ? ((const double*)rows)[from] : ((const float*)rows)[from];
    if (log_floor > 0) value = log(value + log_floor);
    if (target_bytes == 8) ((double*)target)[to] = value;
    else ((float*)target)[to] = value;
}

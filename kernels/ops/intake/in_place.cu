// The host's pass over a large hop, on the GPU: it picks, scales and centres samples that lie in pinned memory, in
// the amplifier's own format, and writes them to the device ring. Each value has the bits that `host.py` gives it.
//
// order: see `Order`. The hop's first `order.admitted` rows have been through the host, and come from the pinned ring.
// Both rings are (capacity, channels) float32. pinned_terms, terms: (3, channels), each channel's column, scale and
// offset. A hop that is all from the pinned ring copies the terms to the device, for the hops after it.
// A thread takes ROWS samples of one channel, and asks for all of them before it uses any.

constexpr int ROWS = 8;
constexpr double LARGEST_VALUE = 1e12;
enum Format { FLOAT32, FLOAT64, INT8, INT16, INT32, INT64 };

struct Order {
    long long cursor, admitted, address, row_bytes, format, found_invalid;
};

// CuPy compiles plain conversions to flush subnormal numbers to 0, which the host doesn't.
template <typename Value>
__device__ inline double widened(Value value) { return (double)value; }
template <>
__device__ inline double widened(float value) {
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
    return wide;
}
__device__ inline float narrowed(double value) {
    float narrow;
    asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(value));
    return narrow;
}

// Calls `keep(row, value)` for the rows from `from` up to `to`. `before` points at the value before the first raw row.
template <typename Value, typename Keep>
__device__ inline bool take(const Order& order, int from, int to, const double* terms, int channels, const float* before,
                            Keep keep) {
    const char* column = (const char*)order.address + (long long)terms[0] * sizeof(Value);
    const double scale = terms[channels], offset = terms[2 * channels];
    auto raw = [&](int row) { return *(const Value*)(column + (row - order.admitted) * order.row_bytes); };
    Value values[ROWS];
#pragma unroll
    for (int index = 0; index < ROWS; ++index) values[index] = raw(min(from + index, to - 1));

    bool are_valid = true;
#pragma unroll
    for (int index = 0; index < ROWS; ++index) {
        int row = from + index;
        if (row >= to) break;
        double value = __dmul_rn(widened(values[index]), scale);
        while (!(fabs(value) < LARGEST_VALUE) && row >= order.admitted) {
            are_valid = false;
            if (--row >= order.admitted) value = __dmul_rn(widened(raw(row)), scale);
        }
        keep(from + index, row >= order.admitted ? narrowed(__dsub_rn(value, offset)) : *before);
    }
    return are_valid;
}

extern "C" __global__ void __launch_bounds__(1024)
in_place(const float* pinned_ring, Order* pinned_order, const double* pinned_terms, float* ring, double* terms,
         long long* cursor, int channels, int mask, int samples) {
    __shared__ Order order;
    if (threadIdx.x < sizeof(Order) / sizeof(long long))
        ((long long*)&order)[threadIdx.x] = ((const long long*)pinned_order)[threadIdx.x];
    __syncthreads();
    const int channel = blockIdx.x * blockDim.x + threadIdx.x, first = blockIdx.y * ROWS, to = min(first + ROWS, samples);
    if (channel >= channels) return;
    if (channel == 0 && first == 0) *cursor = order.cursor;
    auto place = [&](long long row) { return ring_row(order.cursor + row, mask, channels) + channel; };
    auto keep = [&](int row, float value) { ring[place(row)] = value; };

    const int from = max(first, min((int)order.admitted, to));
    float admitted[ROWS];
#pragma unroll
    for (int index = 0; index < ROWS; ++index)
        if (first + index < from) admitted[index] = pinned_ring[place(first + index)];
#pragma unroll
    for (int index = 0; index < ROWS; ++index)
        if (first + index < from) keep(first + index, admitted[index]);
    if (order.admitted == samples && first == 0)
        for (int term = channel; term < 3 * channels; term += channels) terms[term] = pinned_terms[term];
    if (from == to) return;

    const float* before = (order.admitted ? pinned_ring : ring) + place(order.admitted - 1);
    const double* own = terms + channel;
    bool are_valid;
    switch (order.format) {
        case FLOAT32: are_valid = take<float>(order, from, to, own, channels, before, keep); break;
        case FLOAT64: are_valid = take<double>(order, from, to, own, channels, before, keep); break;
        case INT8: are_valid = take<signed char>(order, from, to, own, channels, before, keep); break;
        case INT16: are_valid = take<short>(order, from, to, own, channels, before, keep); break;
        case INT32: are_valid = take<int>(order, from, to, own, channels, before, keep); break;
        default: are_valid = take<long long>(order, from, to, own, channels, before, keep);
    }
    if (!are_valid) pinned_order->found_invalid = 1;
}

// Some channels of a ring, at `up / down` of its rate. Samples before the first count as 0.
//
// source, target: rings. columns: (outputs,). table: (up, taps). `lower_cursor` gets the cursor at the lower rate.
// A thread takes one output sample of one channel.

extern "C" __global__ void resample(const float* __restrict__ source, float* __restrict__ target,
                                    const int* __restrict__ columns, const double* __restrict__ table,
                                    const long long* __restrict__ cursor, long long* __restrict__ lower_cursor,
                                    int inputs, int outputs, int mask, int lower_mask, int up, int down, int taps,
                                    int values) {
    const int place = blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= values) return;
    const long long first = *cursor / down * up, sample = first + place / outputs, time = (sample + 1) * down - 1;
    if (place == 0) *lower_cursor = first;
    const long long latest = time / up;
    const double* weights = table + time % up * taps;
    const int column = columns[place % outputs], known = min((long long)taps, latest + 1);
    double sum = 0;
#pragma unroll 8
    for (int tap = 0; tap < known; ++tap) sum += weights[tap] * source[ring_row(latest - tap, mask, inputs) + column];
    target[ring_row(sample, lower_mask, outputs) + place % outputs] = sum;
}

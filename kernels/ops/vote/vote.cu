// The weighted mean of the members' probabilities.
//
// scores: (members, stride), where stride is the most windows times the classes. shares: (members,).
// probabilities: (windows, classes), in pinned host memory. A thread takes one class of one window.

extern "C" __global__ void vote(const float* __restrict__ scores, const double* __restrict__ shares,
                                float* __restrict__ probabilities, int members, int stride, int values) {
    const int place = blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= values) return;
    double sum = 0;
    for (int member = 0; member < members; ++member) sum += shares[member] * scores[(long long)member * stride + place];
    probabilities[place] = sum;
}

// For every attribute, the sum of count * log2(count) over the parts into which it cuts sorted segments of rows.
//
// values: (rows, attributes), each under 8. order: the rows, sorted. firsts: (2, rows), set at each segment's
// first row, for two segmentations, which are blockIdx.z. A block takes a chunk of sorted rows, and a thread one
// attribute, whose eight counts are the bytes of one word. What lies before a chunk's first segment is its head,
// and its last segment is its tail. `stitch` joins each tail to the heads that follow, and `total` adds the
// chunks up in a fixed order. heads, tails and sums: (2, chunks, attributes). opens: (2, chunks).

constexpr int CHUNK = 255;  // A count must fit a byte.
constexpr int VALUES = 8;
constexpr int AHEAD = 15;

__device__ inline double weighted_log(int count) { return count > 1 ? count * log2((double)count) : 0; }

extern "C" __global__ void count(const unsigned char* __restrict__ values, const long long* __restrict__ order,
                                 const unsigned char* __restrict__ firsts, const double* __restrict__ logs,
                                 unsigned long long* __restrict__ heads, unsigned long long* __restrict__ tails,
                                 double* __restrict__ sums, int* __restrict__ opens, int rows, int attributes) {
    __shared__ long long offsets[CHUNK];
    __shared__ bool starts[CHUNK];
    __shared__ double table[CHUNK + 1];
    const long long first = (long long)blockIdx.x * CHUNK;
    const int length = min((long long)CHUNK, rows - first);
    for (int index = threadIdx.x; index <= CHUNK; index += blockDim.x) {
        table[index] = logs[index];
        if (index == CHUNK) break;
        offsets[index] = index < length ? order[first + index] * attributes : 0;
        starts[index] = index < length && firsts[(long long)blockIdx.z * rows + first + index];
    }
    __syncthreads();
    const int attribute = blockIdx.y * blockDim.x + threadIdx.x;
    if (attribute >= attributes) return;

    unsigned long long counts = 0, head = 0;
    double sum = 0;
    int opened = -1;
    for (int base = 0; base < length; base += AHEAD) {
        // The rows are scattered, so several loads are under way at once.
        unsigned char ahead[AHEAD];
#pragma unroll
        for (int step = 0; step < AHEAD; ++step) ahead[step] = values[offsets[base + step] + attribute];
#pragma unroll
        for (int step = 0; step < AHEAD; ++step) {
            const int index = base + step;
            if (starts[index]) {
                if (opened < 0) head = counts;
                else if (index - opened > 1)
                    for (; counts; counts >>= 8) sum += table[counts & 255];
                counts = 0, opened = index;
            }
            if (index < length) counts += 1ULL << 8 * ahead[step];
        }
    }
    const long long chunk = (long long)blockIdx.z * gridDim.x + blockIdx.x, place = chunk * attributes + attribute;
    heads[place] = opened < 0 ? counts : head;
    tails[place] = counts;
    sums[place] = sum;
    if (attribute == 0) opens[chunk] = opened >= 0;
}

extern "C" __global__ void stitch(const unsigned long long* __restrict__ heads,
                                  const unsigned long long* __restrict__ tails, double* __restrict__ sums,
                                  const int* __restrict__ opens, int attributes) {
    const long long chunk = (long long)blockIdx.z * gridDim.x + blockIdx.x, end = (blockIdx.z + 1LL) * gridDim.x;
    if (!opens[chunk]) return;
    // Each warp looks for the chunk in which the segment ends.
    long long last = chunk + 1;
    for (;; last += WARP) {
        const long long probed = last + threadIdx.x % WARP;
        if (const unsigned found = __ballot_sync(WHOLE_WARP, probed >= end || opens[probed])) {
            last = min(last + __ffs(found) - 1, end - 1);
            break;
        }
    }
    const int attribute = blockIdx.y * blockDim.x + threadIdx.x;
    if (attribute >= attributes) return;
    int counts[VALUES] = {};
#pragma unroll 8
    for (long long next = chunk; next <= last; ++next) {
        const unsigned long long bytes = (next == chunk ? tails : heads)[next * attributes + attribute];
#pragma unroll
        for (int value = 0; value < VALUES; ++value) counts[value] += bytes >> 8 * value & 255;
    }
    double sum = 0;
#pragma unroll
    for (int value = 0; value < VALUES; ++value) sum += weighted_log(counts[value]);
    sums[chunk * attributes + attribute] += sum;
}

// A block of (WARP, SLICES) threads takes WARP attributes. result: (2, attributes).
extern "C" __global__ void total(const double* __restrict__ sums, double* __restrict__ result, int chunks,
                                 int attributes) {
    constexpr int SLICES = 32;
    __shared__ double scratch[SLICES][WARP];
    const int attribute = blockIdx.x * WARP + threadIdx.x;
    double sum = 0;
    if (attribute < attributes) {
#pragma unroll 8
        for (int chunk = threadIdx.y; chunk < chunks; chunk += SLICES)
            sum += sums[((long long)blockIdx.y * chunks + chunk) * attributes + attribute];
    }
    sum = column_sum(sum, scratch);
    if (threadIdx.y == 0 && attribute < attributes) result[blockIdx.y * attributes + attribute] = sum;
}

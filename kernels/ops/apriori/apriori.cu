// Joins, prunes and counts the candidates of one level of Apriori.
//
// bits: (items, words), with row r in bit r % 32 of word r / 32, and zeros up to a multiple of four words.
// sets: (count, size), sorted. Candidate offsets[i] + j joins set i with the last item of set i + 1 + j.
// With a size of 0, candidate j is item j.

// A thread packs 32 rows of one item. rows: (count, items).
extern "C" __global__ void pack(const unsigned char* __restrict__ rows, unsigned* __restrict__ bits, int count,
                                int items, int words) {
    const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x, word = index / items;
    if (word >= words) return;
    const int item = index % items;
    unsigned packed = 0;
#pragma unroll 8
    for (int bit = 0; bit < 32; ++bit)
        if (word * 32 + bit < count && rows[(word * 32 + bit) * items + item]) packed |= 1u << bit;
    bits[(long long)item * words + word] = packed;
}

// Whether `sets` holds `left` without its item number `dropped`, followed by `last`.
__device__ inline bool is_frequent(const int* sets, int count, int size, const int* left, int last, int dropped) {
    for (int low = 0, high = count; low < high;) {
        const int middle = low + (high - low) / 2;
        int difference = 0;
        for (int index = 0; index < size && !difference; ++index)
            difference = sets[(long long)middle * size + index] -
                         (index == size - 1 ? last : left[index + (index >= dropped)]);
        if (!difference) return true;
        if (difference < 0) low = middle + 1;
        else high = middle;
    }
    return false;
}

// A warp takes one candidate. Its lanes look up a subset each, and then share the words. A pruned one gets 0.
extern "C" __global__ void count(const uint4* __restrict__ bits, const int* __restrict__ sets,
                                 const long long* __restrict__ offsets, int* __restrict__ supports, long long first,
                                 int candidates, int set_count, int size, int quads) {
    const int slot = blockIdx.x * blockDim.y + threadIdx.y;
    if (slot >= candidates) return;
    int owner = 0;
    for (int high = set_count; high - owner > 1;) {
        const int middle = owner + (high - owner) / 2;
        if (offsets[middle] <= first + slot) owner = middle;
        else high = middle;
    }
    const int partner = first + slot - offsets[owner];
    const int* left = sets + (long long)owner * size;
    const int last = size ? left[(partner + 2LL) * size - 1] : partner;

    bool frequent = true;
    for (int dropped = threadIdx.x; dropped < size - 1; dropped += WARP)
        frequent &= is_frequent(sets, set_count, size, left, last, dropped);
    int support = 0;
    if (__all_sync(WHOLE_WARP, frequent)) {
        for (int quad = threadIdx.x; quad < quads; quad += WARP) {
            uint4 both = bits[(long long)last * quads + quad];
#pragma unroll 4
            for (int index = 0; index < size; ++index) {
                const uint4 other = bits[(long long)left[index] * quads + quad];
                both.x &= other.x, both.y &= other.y, both.z &= other.z, both.w &= other.w;
            }
            support += __popc(both.x) + __popc(both.y) + __popc(both.z) + __popc(both.w);
        }
    }
    support = warp_sum(support);
    if (threadIdx.x == 0) supports[slot] = support;
}

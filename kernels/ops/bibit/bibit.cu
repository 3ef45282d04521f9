// BiBit on distinct, bit-packed rows: the new patterns of a chunk of pairs, and the rows that contain each.
//
// rows: (count, WORDS). weights: how often each row occurred. A pattern is kept as its pair, i << 32 | j, so that
// one compare-and-swap enters it into the table however many words it has.

#ifndef WORDS
#define WORDS 1
#endif

using Word = unsigned long long;

constexpr Word EMPTY = ~0ULL;
constexpr int THREADS = 256;
constexpr int TILE = (1024 + WORDS - 1) / WORDS;
constexpr int EACH = WORDS < 4 ? 8 / WORDS : 1;

__device__ inline Word pattern_word(const Word* rows, Word pair, int word) {
    return rows[(pair >> 32) * WORDS + word] & rows[(pair & 0xffffffffu) * WORDS + word];
}

// Puts the pair into the table and returns true, unless its pattern is there already.
__device__ inline bool is_new(const Word* rows, Word* table, Word pair, int slot_bits, Word mixer) {
    Word hash = 0;
    for (int word = 0; word < WORDS; ++word) {
        hash = (hash ^ pattern_word(rows, pair, word)) * mixer;
        hash = (hash ^ hash >> 32) * mixer;
    }
    for (Word slot = hash >> (64 - slot_bits);; slot = (slot + 1) & ((1ULL << slot_bits) - 1)) {
        // A slot is written once, so what a plain load finds in it is final. Most patterns need no atomic.
        Word held = *(volatile Word*)(table + slot);
        if (held == EMPTY) held = atomicCAS(table + slot, EMPTY, pair);
        if (held == EMPTY) return true;
        bool same = true;
        for (int word = 0; word < WORDS; ++word)
            same &= pattern_word(rows, held, word) == pattern_word(rows, pair, word);
        if (same) return false;
    }
}

// A thread takes one pair. If its pattern is wide enough and new, the pair joins `fresh`.
extern "C" __global__ void enter(const Word* __restrict__ rows, const int* __restrict__ weights, Word* table,
                                 Word* __restrict__ fresh, int* counters, long long first, int pairs,
                                 int min_columns, int slot_bits, Word mixer) {
    const long long index = first + blockIdx.x * THREADS + threadIdx.x;
    if (index >= first + pairs) return;
    long long later = (sqrt(8.0 * index + 1) - 1) / 2;
    later += (later + 1) * (later + 2) / 2 <= index;
    later -= later * (later + 1) / 2 > index;
    const long long earlier = index - later * (later + 1) / 2;
    if (earlier == later && weights[later] < 2) return;

    const Word pair = later << 32 | earlier;
    int columns = 0;
    for (int word = 0; word < WORDS; ++word) columns += __popcll(pattern_word(rows, pair, word));
    if (columns >= min_columns && is_new(rows, table, pair, slot_bits, mixer)) fresh[atomicAdd(counters, 1)] = pair;
}

// A thread puts one known pair back into an emptied table.
extern "C" __global__ void remember(const Word* __restrict__ rows, Word* table, const Word* __restrict__ known,
                                    int count, int slot_bits, Word mixer) {
    const int index = blockIdx.x * THREADS + threadIdx.x;
    if (index < count) is_new(rows, table, known[index], slot_bits, mixer);
}

// A thread holds EACH patterns in registers, and a block passes tiles of rows by them through shared memory.
// blockIdx.y shares out the tiles, which fills the GPU when the patterns are few. `supports` starts at zero.
extern "C" __global__ void __launch_bounds__(THREADS)
    support(const Word* __restrict__ rows, const int* __restrict__ weights, const Word* __restrict__ fresh,
            int* supports, int patterns, int count) {
    __shared__ __align__(16) Word lacks[TILE][WORDS];
    __shared__ __align__(16) int tile_weights[(TILE + 3) / 4 * 4];  // The compiler loads them four at a time.
    const int first = blockIdx.x * THREADS * EACH + threadIdx.x;
    Word own[EACH][WORDS];
    int sums[EACH] = {};
#pragma unroll
    for (int each = 0; each < EACH; ++each)
#pragma unroll
        for (int word = 0; word < WORDS; ++word)
            own[each][word] = pattern_word(rows, fresh[min(first + each * THREADS, patterns - 1)], word);

    for (int tile = blockIdx.y * TILE; tile < count; tile += gridDim.y * TILE) {
        const int length = min(TILE, count - tile);
        __syncthreads();
        for (int index = threadIdx.x; index < length * WORDS; index += THREADS)
            lacks[index / WORDS][index % WORDS] = ~rows[(long long)tile * WORDS + index];
        for (int index = threadIdx.x; index < length; index += THREADS) tile_weights[index] = weights[tile + index];
        __syncthreads();
#pragma unroll 4
        for (int row = 0; row < length; ++row) {
            const int weight = tile_weights[row];
#pragma unroll
            for (int each = 0; each < EACH; ++each) {
                // In halves, each is one three-input logic instruction.
                unsigned missing = 0;
#pragma unroll
                for (int word = 0; word < WORDS; ++word) {
                    missing |= (unsigned)own[each][word] & (unsigned)lacks[row][word];
                    missing |= (unsigned)(own[each][word] >> 32) & (unsigned)(lacks[row][word] >> 32);
                }
                if (!missing) sums[each] += weight;
            }
        }
    }
#pragma unroll
    for (int each = 0; each < EACH; ++each)
        if (first + each * THREADS < patterns && sums[each]) atomicAdd(supports + first + each * THREADS, sums[each]);
}

// A thread takes one new pattern, and appends it to `kept`, (pair, support), if enough rows contain it.
extern "C" __global__ void keep(const Word* __restrict__ fresh, const int* __restrict__ supports,
                                Word* __restrict__ kept, int* counters, int patterns, int min_rows) {
    const int index = blockIdx.x * THREADS + threadIdx.x;
    if (index >= patterns || supports[index] < min_rows) return;
    Word* place = kept + 2LL * atomicAdd(counters + 1, 1);
    place[0] = fresh[index], place[1] = supports[index];
}

// The best cut between bins, or a random one, from histograms in shared memory and their prefix scans.
//
// bins: (rows, features). fences: (features, BINS + 1), around each bin. cuts: (nodes, groups).
// A block takes GROUP of a node's candidate features. To fill the histograms, GROUP neighbouring threads take one
// row. To scan them, a warp takes one feature, and a lane 8 bins. A histogram has a plane for each thing that is
// summed: the rows, if they must be counted, then the weight in regression, then each output. PLANES of them are
// held at a time. The sums are fixed-point, so their order doesn't matter.
// A cut's score is the sum over outputs of L² / (weight(L) + penalty) + R² / (weight(R) + penalty).

#ifndef GROUP
#define GROUP 4
#define PLANES 8
#define CLASSES 1  // Whether the outputs are classes.
#define COUNTED 1
#endif

constexpr int PER_LANE = BINS / WARP, THREADS = GROUP * WARP;
constexpr int STRIDE = GROUP + 1;  // Odd, so that a scan's lanes read different banks.
constexpr int FIRST_OUTPUT = COUNTED + !CLASSES;
using Histograms = int[PLANES][BINS * STRIDE];

// Entry `index` of a random order of `count` things: a bijection on a power of two, repeated until it lands in range.
__device__ inline int shuffled(unsigned index, unsigned count, unsigned long long key) {
    const int bits = 32 - __clz(count - 1);
    do {
#pragma unroll
        for (int round = 0; round < 3; ++round) {
            index = (index * ((unsigned)(key >> 9 * round) | 1) + (unsigned)(key >> (9 * round + 23))) & ((1u << bits) - 1);
            index ^= index >> (bits + 1) / 2;
        }
    } while (index >= count);
    return (index + (unsigned)(key >> 40)) % count;
}

// Adds the node's rows to the planes from `first` on.
__device__ inline void fill(Histograms& histograms, const Problem& problem, const Node& node, const int* __restrict__ rows,
                            const double* totals, const unsigned char* __restrict__ bins, int first) {
    constexpr int AHEAD = 8;  // Rows whose loads are in flight together.
    constexpr int OUTPUTS = CLASSES ? 1 : PLANES == 2 ? 1 : PLANES;
    const int first_output = max(first - FIRST_OUTPUT, 0), its_plane = first_output + FIRST_OUTPUT - first;
    const int outputs = PLANES == 2 ? 1 : min(problem.outputs - first_output, PLANES - its_plane);
    float centres[OUTPUTS];
#pragma unroll
    for (int output = 0; output < OUTPUTS; ++output)
        centres[output] = !CLASSES && output < outputs ? centre_of(problem, totals, first_output + output) : 0;
    const float* __restrict__ weights = problem.weights + (long long)node.tree * problem.rows;
    const float* __restrict__ values = problem.values + node.tree * problem.values_per_tree + first_output;

    for (int base = threadIdx.x / GROUP; base < node.count; base += AHEAD * WARP) {
        int row[AHEAD], bin[AHEAD], label[AHEAD];
        float weight[AHEAD], value[AHEAD];
#pragma unroll
        for (int each = 0; each < AHEAD; ++each) row[each] = base + each * WARP < node.count ? rows[base + each * WARP] : -1;
#pragma unroll
        for (int each = 0; each < AHEAD; ++each) {
            if (row[each] < 0) continue;
            bin[each] = bins[(long long)row[each] * problem.features], weight[each] = weights[row[each]];
            if (CLASSES) label[each] = problem.labels[row[each]];
            else value[each] = values[(long long)row[each] * problem.outputs];
        }
#pragma unroll
        for (int each = 0; each < AHEAD; ++each) {
            if (row[each] < 0) continue;
            const int slot = (bin[each] % PER_LANE * WARP + bin[each] / PER_LANE) * STRIDE + threadIdx.x % GROUP;
            const int whole_weight = max(__float2int_rn(weight[each] * node.weight_scale), 1);
            if (COUNTED && first == 0) atomicAdd(&histograms[0][slot], 1);
            if (CLASSES) {
                const unsigned plane = label[each] + FIRST_OUTPUT - first;
                if (plane < PLANES) atomicAdd(&histograms[plane][slot], whole_weight);
                continue;
            }
            if (first == 0) atomicAdd(&histograms[COUNTED][slot], whole_weight);
#pragma unroll
            for (int output = 0; output < OUTPUTS; ++output) {
                if (output >= outputs) break;
                const float own = output ? values[(long long)row[each] * problem.outputs + output] : value[each];
                atomicAdd(&histograms[its_plane + output][slot],
                          __float2int_rn((own - centres[output]) * weight[each] * node.value_scale));
            }
        }
    }
}

// For a cut after each of a lane's bins, what lies to its left.
struct Sides {
    int rows[PER_LANE], weight[PER_LANE], all_weight;
    float left_squares[PER_LANE], right_squares[PER_LANE], all_squares;
};

__device__ inline void scan(Sides& sides, const int* histogram, int plane) {
    int left[PER_LANE], own = 0;
#pragma unroll
    for (int each = 0; each < PER_LANE; ++each)
        left[each] = own += histogram[(each * WARP + threadIdx.x % WARP) * STRIDE + threadIdx.x / WARP];
    const int running = warp_scan(own), total = __shfl_sync(WHOLE_WARP, running, WARP - 1);
    const bool is_output = plane >= FIRST_OUTPUT, is_weight = CLASSES ? is_output : plane == COUNTED;
    if (is_weight) sides.all_weight += total;
    if (is_output) sides.all_squares += (float)total * total;
#pragma unroll
    for (int each = 0; each < PER_LANE; ++each) {
        const int sum = left[each] + running - own;
        if (COUNTED && plane == 0) sides.rows[each] = sum;
        if (is_weight) sides.weight[each] += sum;
        if (is_output) sides.left_squares[each] += (float)sum * sum, sides.right_squares[each] += (float)(total - sum) * (total - sum);
    }
}

// How many of the warp's cuts have less than `weight` to their left.
__device__ inline int cuts_below(const Sides& sides, int weight) {
    int count = 0;
#pragma unroll
    for (int each = 0; each < PER_LANE; ++each) count += sides.weight[each] < weight;
    return warp_sum(count);
}

// The warp's cut. `varies` says whether the node's rows lie in more than one bin.
__device__ inline Cut pick(const Sides& sides, const Problem& problem, const Node& node, const float* __restrict__ fences,
                           int feature, bool& varies) {
    const int lowest = cuts_below(sides, 1), highest = cuts_below(sides, sides.all_weight), lane = threadIdx.x % WARP;
    varies = lowest < highest;
    if (!varies) return Cut{NO_CUT, feature, 0};
    int drawn = -1;
    if (problem.random_cuts) {  // A uniform draw from the node's range, with each row at the middle of its bin.
        auto middle = [&](int bin) { return fences[bin] / 2 + fences[bin + 1] / 2; };
        const float share = (scramble(node.key + feature) >> 40) / 16777216.0f;
        const float point = middle(lowest) * (1 - share) + middle(highest) * share;
        int passed = 0;
#pragma unroll
        for (int each = 0; each < PER_LANE; ++each) passed += middle(each * WARP + lane) < point;
        drawn = min(max(warp_sum(passed) - 1, lowest), highest - 1);
    }
    const float penalty = problem.penalty * node.weight_scale;
    const int least = fmin(fmax(problem.min_leaf_weight * node.weight_scale, 1.0), 2e9);
    float best = -1;
    int bin = BINS, its_weight = 0;
#pragma unroll
    for (int each = 0; each < PER_LANE; ++each) {
        const int left = sides.weight[each], right = sides.all_weight - left, own = lane * PER_LANE + each;
        const bool valid = min(left, right) >= least && (drawn < 0 || own == drawn) &&
                           (!COUNTED || min(sides.rows[each], node.count - sides.rows[each]) >= problem.min_leaf_rows);
        // Without a fused multiply-add, a cut and its mirror image on another feature tie exactly.
        const float score = __fadd_rn(__fdividef(sides.left_squares[each], left + penalty),
                                      __fdividef(sides.right_squares[each], right + penalty));
        if (valid && score > best) best = score, bin = own, its_weight = left;
    }
    warp_best(best, bin);
    if (bin == BINS) return Cut{NO_CUT, feature, 0};
    // Across empty bins, the threshold goes to the middle.
    const int next = drawn < 0 ? cuts_below(sides, __shfl_sync(WHOLE_WARP, its_weight, bin / PER_LANE) + 1) : bin + 1;
    const double unit = node.weight_scale / ((double)node.value_scale * node.value_scale);
    return Cut{unit * (best - sides.all_squares / (sides.all_weight + penalty)), feature, midway(fences[bin + 1], fences[next])};
}

extern "C" __global__ void __launch_bounds__(THREADS)
search(const Problem problem, const int* __restrict__ order, const Node* __restrict__ nodes, const double* __restrict__ all_totals,
       Cut* __restrict__ cuts, const unsigned char* __restrict__ bins, const float* __restrict__ fences) {
    __shared__ __align__(16) Histograms histograms;
    __shared__ Cut found[GROUP];
    __shared__ int features[GROUP];
    const int groups = (problem.candidates + GROUP - 1) / GROUP, place = blockIdx.x / groups, warp = threadIdx.x / WARP;
    const Node node = nodes[place];
    if (node.closed) return;
    const double* totals = all_totals + totals_of(problem, place);
    const int planes = FIRST_OUTPUT + problem.outputs, first_candidate = blockIdx.x % groups * GROUP;

    // While none of the group's features varies in this node, it goes on to others.
    for (int skipped = 0; skipped + first_candidate < problem.features; skipped += problem.candidates) {
        if (threadIdx.x < GROUP) {
            const int candidate = first_candidate + threadIdx.x, index = skipped + candidate;
            const bool all = problem.candidates == problem.features;
            features[threadIdx.x] = candidate >= problem.candidates || index >= problem.features ? -1
                                    : all ? index : shuffled(index, problem.features, node.key);
        }
        Sides sides = {};
        for (int first = 0; first < planes; first += PLANES) {
            const int own = first + threadIdx.x % WARP;
            const unsigned present = __ballot_sync(WHOLE_WARP, own < min(first + PLANES, planes) &&
                                                   (!CLASSES || own < FIRST_OUTPUT || totals[1 + own - FIRST_OUTPUT] > 0));
            if (!present) continue;
            for (unsigned left = present; left; left &= left - 1)
                for (int slot = threadIdx.x; slot < BINS * STRIDE / 4; slot += THREADS)
                    ((int4*)histograms[__ffs(left) - 1])[slot] = make_int4(0, 0, 0, 0);
            __syncthreads();
            if (const int feature = features[threadIdx.x % GROUP]; feature >= 0)
                fill(histograms, problem, node, order + node.start, totals, bins + feature, first);
            __syncthreads();
            for (unsigned left = present; left; left &= left - 1) scan(sides, histograms[__ffs(left) - 1], first + __ffs(left) - 1);
            __syncthreads();
        }
        bool varies;
        const Cut cut = pick(sides, problem, node, fences + (long long)features[warp] * (BINS + 1), features[warp], varies);
        if (threadIdx.x % WARP == 0) found[warp] = cut;
        if (__syncthreads_or(varies)) break;
    }
    if (threadIdx.x > 0) return;
    Cut best = found[0];
    for (int other = 1; other < GROUP; ++other)
        if (found[other].gain > best.gain) best = found[other];
    cuts[blockIdx.x] = best;
}

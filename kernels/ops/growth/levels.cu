// The steps from one level of the trees to the next, around the search for cuts.
//
// `summarise` adds up each node. After the search, `choose` takes its best cut, `number` gives it its place in
// the tables of splits or leaves, and `divide` writes it there and partitions its rows.

constexpr int SPLIT = 1, OWN_LEAF = 0;  // Until `number` has run. A negative link is final.

__device__ inline float scale_for(double sum) { return ldexpf(1, min(29 - ilogb(fmax(sum, 1e-300)), 120)); }

// Fills in each node's totals, scales and `closed`. A block takes a node.
extern "C" __global__ void __launch_bounds__(1024)
summarise(const Problem problem, const int* __restrict__ order, Node* nodes, double* all_totals, int deepest) {
    constexpr int AT_ONCE = 8;
    Node node = nodes[blockIdx.x];
    const int* rows = order + node.start;
    double* totals = all_totals + totals_of(problem, blockIdx.x);
    double weight = 0, spread = 0;
    int closed = 1;
    if (problem.labels) {
        int classes = 0, label = 0;
        for (int first = 0; first < problem.outputs; first += AT_ONCE) {
            double sums[AT_ONCE] = {};
#pragma unroll 2
            for (int index = threadIdx.x; index < node.count; index += blockDim.x) {
                const int place = problem.labels[rows[index]] - first;
                const double own = weight_of(problem, node.tree, rows[index]);
#pragma unroll
                for (int each = 0; each < AT_ONCE; ++each) sums[each] += each == place ? own : 0;
            }
#pragma unroll
            for (int each = 0; each < AT_ONCE; ++each) {
                if (first + each >= problem.outputs) break;
                const double sum = __syncthreads_or(sums[each] > 0) ? block_sum(sums[each]) : 0;
                if (threadIdx.x == 0) totals[1 + first + each] = sum;
                if (sum > 0) weight += sum, ++classes, label = first + each;
            }
        }
        spread = weight;
        closed = classes == 1 ? ~label : classes == 0;
    } else {
        int varies = 0;
        for (int output = 0; output < problem.outputs; ++output) {
            const float first = node.count ? value_of(problem, node.tree, rows[0], output) : 0;
            double sum = weight = 0, distance = 0;
#pragma unroll 4
            for (int index = threadIdx.x; index < node.count; index += blockDim.x) {
                const float value = value_of(problem, node.tree, rows[index], output);
                const double own = weight_of(problem, node.tree, rows[index]);
                weight += own, sum += own * value, distance += own * fabsf(value), varies |= value != first;
            }
            const double both[] = {weight = block_sum(weight), sum = block_sum(sum)};
            if (threadIdx.x == 0) totals[1 + output] = sum;
            if (const float centre = deepest ? 0 : centre_of(problem, both, 0)) {
                distance = 0;
#pragma unroll 4
                for (int index = threadIdx.x; index < node.count; index += blockDim.x)
                    distance += (double)weight_of(problem, node.tree, rows[index]) *
                                fabsf(value_of(problem, node.tree, rows[index], output) - centre);
            }
            spread += block_sum(distance);
        }
        closed = !__syncthreads_or(varies);
    }
    if (threadIdx.x > 0) return;
    totals[0] = weight;
    const bool too_small = node.count / 2 < problem.min_leaf_rows || weight < 2 * problem.min_leaf_weight;
    node.closed = closed ? closed : deepest || too_small;
    node.weight_scale = scale_for(weight), node.value_scale = scale_for(spread);
    nodes[blockIdx.x] = node;
}

// Moves each node's best cut to the front of its row of cuts, (nodes, groups). Ties go to the first. A warp takes a node.
extern "C" __global__ void choose(const Problem problem, const Node* __restrict__ nodes, Cut* cuts, int* __restrict__ links,
                                  int count, int groups) {
    const int node = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP, lane = threadIdx.x % WARP;
    if (node >= count) return;
    const int closed = nodes[node].closed;
    Cut* own = cuts + (long long)node * groups;
    double gain = NO_CUT;
    int best = 0;
    for (int group = lane; group < groups && !closed; group += WARP)
        if (own[group].gain > gain) gain = own[group].gain, best = group;
    warp_best(gain, best);
    if (lane > 0) return;
    const bool splits = gain > fmax(problem.min_gain, NO_CUT);
    if (splits) own[0] = own[best];
    links[node] = splits ? SPLIT : closed < 0 ? closed : OWN_LEAF;
}

// Turns the level's links into numbers that go on from `splits` and `leaves`, and reports how many it added.
// One block runs, and a thread takes EACH nodes at a time.
extern "C" __global__ void __launch_bounds__(1024) number(int* links, int2* added, int count, int splits, int leaves) {
    constexpr int EACH = 4;
    int2 next = make_int2(splits, leaves);
    for (int base = 0; base < count; base += EACH * blockDim.x) {
        const int first = base + EACH * threadIdx.x;
        int own[EACH], both = 0, total;  // Splits in the low half, and leaves in the high one.
#pragma unroll
        for (int each = 0; each < EACH; ++each) {
            own[each] = first + each < count ? links[first + each] : -1;
            both += (own[each] == SPLIT) + ((own[each] == OWN_LEAF) << 16);
        }
        const int before = block_scan(both, total) - both;
        int split = next.x + (before & 0xffff), leaf = next.y + (before >> 16);
#pragma unroll
        for (int each = 0; each < EACH; ++each)
            if (own[each] >= 0) links[first + each] = own[each] == SPLIT ? split++ : ~leaf++;
        next.x += total & 0xffff, next.y += total >> 16;
    }
    if (threadIdx.x == 0) *added = make_int2(next.x - splits, next.y - leaves);
}

// Writes each node into the tables, and partitions a split's rows without changing their order on either side.
// A block takes one node of one list. The exact search has a sorted list of rows for each feature.
extern "C" __global__ void __launch_bounds__(1024)
divide(const Problem problem, const Node* __restrict__ nodes, const double* __restrict__ totals, const Cut* __restrict__ cuts,
       const int* __restrict__ links, const int* __restrict__ order, int* __restrict__ next_order, Node* __restrict__ children,
       int* __restrict__ features, float* __restrict__ thresholds, float* __restrict__ gains, float* __restrict__ leaves,
       int count, int groups, int first_split) {
    constexpr int EACH = 4;
    const int place = blockIdx.x % count, list = blockIdx.x / count, link = links[place];
    const Node node = nodes[place];
    if (link < 0) {
        const double* own = totals + totals_of(problem, place);
        for (int output = threadIdx.x; output < problem.outputs && list == 0 && node.closed >= 0; output += blockDim.x)
            leaves[(long long)~link * problem.outputs + output] = own[0] > 0 ? own[1 + output] / (own[0] + problem.penalty) : 0;
        return;
    }
    const Cut cut = cuts[(long long)place * groups];
    const float* column = problem.columns + (long long)cut.feature * problem.rows;
    const long long offset = (long long)list * problem.rows + node.start;
    int left = 0;
#pragma unroll 8
    for (int index = threadIdx.x; index < node.count; index += blockDim.x) left += column[order[offset + index]] <= cut.threshold;
    left = block_sum(left);
    if (threadIdx.x == 0 && list == 0) {
        features[link] = cut.feature, thresholds[link] = cut.threshold, gains[link] = fmin(fmax(cut.gain, 0.0), 3e38);
        Node* pair = children + 2 * (link - first_split);
        pair[0] = Node{scramble(node.key - 1), node.tree, node.start, left, 0, 0, 0};
        pair[1] = Node{scramble(node.key - 2), node.tree, node.start + left, node.count - left, 0, 0, 0};
    }
    for (int base = 0, gone_left = 0; base < node.count; base += EACH * blockDim.x) {
        const int first = base + EACH * threadIdx.x;
        int rows[EACH], goes_left[EACH], own = 0, total;
#pragma unroll
        for (int each = 0; each < EACH; ++each) {
            rows[each] = order[offset + min(first + each, node.count - 1)];
            own += goes_left[each] = (first + each < node.count) & (column[rows[each]] <= cut.threshold);
        }
        int before = gone_left + block_scan(own, total) - own;
#pragma unroll
        for (int each = 0; each < EACH && first + each < node.count; before += goes_left[each++])
            next_order[offset + (goes_left[each] ? before : left + first + each - before)] = rows[each];
        gone_left += total;
    }
}

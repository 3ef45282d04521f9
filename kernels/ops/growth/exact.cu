// The best of all cuts between a feature's distinct values, by prefix scans over its sorted rows, in float64.
//
// order: (features, rows), each list sorted by its feature within every node. cuts: (nodes, features).
// A block takes one feature of one node, and a thread the cut after one row. A cut's score is the sum over
// outputs of L² / weight(L) + R² / weight(R), which for classes ranks cuts as Gini's impurity does.

extern "C" __global__ void __launch_bounds__(1024)
search(const Problem problem, const int* __restrict__ order, const Node* __restrict__ nodes,
       const double* __restrict__ all_totals, Cut* __restrict__ cuts) {
    extern __shared__ double passed[];  // Each output's sum over the rows of earlier rounds.
    __shared__ double warp_scores[WARP];
    __shared__ int warp_places[WARP];
    const int place = blockIdx.x / problem.features, feature = blockIdx.x % problem.features;
    const Node node = nodes[place];
    if (node.closed) return;
    const double* totals = all_totals + totals_of(problem, place);
    const int* rows = order + (long long)feature * problem.rows + node.start;
    const float* column = problem.columns + (long long)feature * problem.rows;
    for (int output = threadIdx.x; output < problem.outputs; output += blockDim.x) passed[output] = 0;

    double passed_weight = 0, best = NO_CUT, whole = 0, sum;
    int best_place = 0;
    for (int base = 0; base < node.count - 1; base += blockDim.x) {
        const int index = base + threadIdx.x, row = rows[min(index, node.count - 1)];
        const bool distinct = column[row] < column[rows[min(index + 1, node.count - 1)]];
        const double weight = index < node.count ? weight_of(problem, node.tree, row) : 0;
        const int label = problem.labels ? problem.labels[row] : 0;
        const double left_weight = passed_weight + block_scan(weight, sum), right_weight = totals[0] - left_weight;
        passed_weight += sum;
        double left_squares = whole = 0, right_squares = 0;
        for (int output = 0; output < problem.outputs; ++output) {
            if (problem.labels && totals[1 + output] == 0) continue;
            const double centre = centre_of(problem, totals, output), earlier = passed[output];
            const double value = problem.labels ? label == output : value_of(problem, node.tree, row, output) - centre;
            const double left = earlier + block_scan(weight * value, sum), total = totals[1 + output] - centre * totals[0];
            if (threadIdx.x == 0) passed[output] = earlier + sum;
            left_squares += left * left, right_squares += (total - left) * (total - left), whole += total * total;
        }
        // A side whose weight is lost in the rounding of the sums would get any score.
        const bool valid = distinct && min(index + 1, node.count - index - 1) >= problem.min_leaf_rows &&
                           fmin(left_weight, right_weight) > fmax(problem.min_leaf_weight, 1e-13 * totals[0]);
        const double score = left_squares / left_weight + right_squares / right_weight;
        if (valid && score > best) best = score, best_place = index;
    }
    warp_best(best, best_place);
    if (threadIdx.x % WARP == 0) warp_scores[threadIdx.x / WARP] = best, warp_places[threadIdx.x / WARP] = best_place;
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    const int warp = threadIdx.x < blockDim.x / WARP ? threadIdx.x : 0;
    best = warp_scores[warp], best_place = warp_places[warp];
    warp_best(best, best_place);
    if (threadIdx.x > 0) return;
    const float threshold = midway(column[rows[best_place]], column[rows[best_place + 1]]);
    cuts[blockIdx.x] = Cut{best == NO_CUT ? NO_CUT : best - whole / totals[0], feature, threshold};
}

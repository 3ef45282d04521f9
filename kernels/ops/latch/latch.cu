// Each window's scores, in which a likeliest class that has not been let through trades places with rest.
//
// margins: (windows, stages). scores, probabilities: (windows, classes). standing: the class that stood in the
// latest window. verdicts: (windows,) of (likeliest class, whether it may stand).
// One block runs. A thread judges one window, one thread then goes through them in order, and all write.

constexpr float JUST_UNDER = 1 - 0x1p-23f;

extern "C" __global__ void latch(const float* __restrict__ margins, const float* __restrict__ scores, int* standing,
                                 int2* verdicts, float* __restrict__ probabilities,
                                 const long long* __restrict__ cursor, int hop, int window, int stages, int classes,
                                 int rest, int hops) {
    for (int index = threadIdx.x; index < hops; index += blockDim.x) {
        int winner = rest;
        float best = 0;
        for (int target = 0; target < classes; ++target) {
            const float score = scores[index * classes + target];
            if (score > best) {
                winner = target;
                best = score;
            }
        }
        // A window that isn't full yet holds samples of an earlier signal.
        bool passes = window_start(cursor, index, hop, window) >= 0;
        for (int stage = 0; stage < stages; ++stage) passes &= margins[index * stages + stage] >= 0;
        verdicts[index] = make_int2(winner, passes);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        int stands = *cursor == 0 ? rest : *standing;
        for (int index = 0; index < hops; ++index) {
            const int2 verdict = verdicts[index];
            stands = verdict.y || verdict.x == stands ? verdict.x : rest;
            verdicts[index].y = stands == verdict.x;
        }
        *standing = stands;
    }
    __syncthreads();
    for (int place = threadIdx.x; place < hops * classes; place += blockDim.x) {
        const int target = place % classes;
        const int2 verdict = verdicts[place / classes];
        const float* row = scores + (place - target);
        float score = row[target];
        if (!verdict.y) {
            score = row[target == verdict.x ? rest : target == rest ? verdict.x : target];
            if (target != rest && score == row[verdict.x]) score *= JUST_UNDER;  // Rest must win a tie.
        }
        probabilities[place] = score;
    }
}

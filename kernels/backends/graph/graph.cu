// The last kernel of a hop's graph. It tells the host that the hop's results are in pinned memory.
//
// `finished` is in device memory and `pinned_finished` in the host's. Both count hops. One thread runs.

extern "C" __global__ void announce(long long* finished, volatile long long* pinned_finished) {
    const long long count = ++*finished;
    __threadfence_system();
    *pinned_finished = count;
}

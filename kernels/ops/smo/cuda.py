"""A block solves one fold of one pair, and as many pairs as fit in memory are solved at once."""

from collections.abc import Iterator

import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.ops.smo import FOLDS, Solution, Task, most_steps

_MOST_WAVE_BYTES = 4 << 30
_LAUNCH_STEPS = 20_000  # A tenth of a second, so that a display's watchdog and Ctrl-C get their turn.
_gaussian, _optimise = (load_kernel(__file__, name) for name in ("gaussian", "optimise"))


def solve(task: Task) -> Solution:
    pairs, (rows, labels, bounds) = task.pairs(), task.data
    # Distances come from dot products, which cancel when the features have large offsets.
    rows = ((rows - rows.mean(axis=0, dtype=np.float64)) * task.gamma**0.5).astype(np.float32)
    coefficients, held_out = np.zeros((2, len(task.starts) - 2, len(rows)))
    bias, converged = np.zeros(len(pairs)), True
    for wave in _waves([len(members) for _, _, members in pairs]):
        groups = [pairs[pair][2] for pair in wave]
        signs = [np.where(labels[members] == labels[members[0]], 1.0, -1.0) for members in groups]
        # A row that is held out has a bound of 0. Its residual is kept all the same, and gives its margin.
        limits = [
            sign * bounds[members] * (task.folds[members] != np.arange(-1, FOLDS)[:, None])
            for sign, members in zip(signs, groups, strict=True)
        ]
        found, residuals, done = _solve_wave(rows, groups, signs, limits, task.tolerance)
        converged &= done
        for pair, sign, limit, own, left in zip(wave, signs, limits, found, residuals, strict=True):
            place, members = task.rivals(*pairs[pair]), pairs[pair][2]
            biases = np.array([_bias(*run) for run in zip(own, left, limit, strict=True)])
            runs = (task.folds[members] + 1) % (FOLDS + 1)
            coefficients[place], bias[pair] = own[0], biases[0]
            held_out[place] = sign - left[runs, np.arange(len(members))] + biases[runs]
    return Solution(coefficients, held_out, bias, converged)


def _waves(sizes: list[int]) -> Iterator[range]:
    """Pairs whose kernel matrices fit in memory together. How they are grouped changes no bit."""
    free = cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()
    budget, start, taken = min(_MOST_WAVE_BYTES, free // 3), 0, 0
    for pair, size in enumerate(sizes):
        if taken and taken + 4 * size**2 > budget:
            yield range(start, pair)
            start, taken = pair, 0
        taken += 4 * size**2
    yield range(start, len(sizes))


def _solve_wave(
    rows: Array,
    groups: list[NDArray[np.int64]],
    signs: list[NDArray[np.float64]],
    limits: list[NDArray[np.float64]],
    tolerance: float,
) -> tuple[list[NDArray[np.float64]], list[NDArray[np.float64]], bool]:
    """Each pair's coefficients and residuals, both (folds + 1, rows), and whether all converged."""
    sizes, runs = np.array([len(group) for group in groups]), FOLDS + 1
    starts = np.r_[0, np.cumsum(sizes)]
    chosen, matrices = cupy.asarray(np.concatenate(groups)), []
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=False):
        members = rows[chosen[start : start + size]]
        matrices.append(members @ members.T)
        squares = matrices[-1].diagonal().copy()
        _gaussian((size,), (min(blocks(size, WARP), 8) * WARP,), (matrices[-1], squares, *ints(size)))
    table = cupy.asarray(np.c_[[matrix.data.ptr for matrix in matrices], runs * starts[:-1], sizes])
    bounds = cupy.asarray(np.concatenate(limits, axis=None))
    residuals = cupy.asarray(np.concatenate([np.tile(sign, runs) for sign in signs]))
    found, done = cupy.zeros(len(bounds), np.float64), cupy.zeros((len(groups), runs), np.int32)
    arguments = (table, bounds, found, residuals, done, np.float64(tolerance), *ints(_LAUNCH_STEPS))
    for _ in range(blocks(most_steps(len(rows)), _LAUNCH_STEPS)):
        _optimise((runs, len(groups)), (min(blocks(int(sizes.max()), 4 * WARP), WARP) * WARP,), arguments)
        if converged := bool(done.get().all()):
            break
    parts = [
        [part.reshape(runs, -1) for part in np.split(whole.get(), runs * starts[1:-1])]
        for whole in (found, residuals)
    ]
    return parts[0], parts[1], converged


def _bias(
    coefficients: NDArray[np.float64], residuals: NDArray[np.float64], bounds: NDArray[np.float64]
) -> float:
    can_rise, can_fall = coefficients < np.maximum(bounds, 0), coefficients > np.minimum(bounds, 0)
    if (free := can_rise & can_fall).any():
        return float(residuals[free].mean())
    return float(residuals[can_rise].max() + residuals[can_fall].min()) / 2

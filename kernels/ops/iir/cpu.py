from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_lanes import LANES, fetch, load, store, where, wide
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.backends.workspace import Workspace

_NEGLIGIBLE = 1e-100
_AHEAD = 8
_SHARE_CHANNELS = 128
"""Cores take whole multiples of it. With narrower strips of the rings, they only wait for memory."""
_LEAST_SHARED_VALUES = 1 << 18


@compiled("void(f4[:, ::1], f4[:, ::1], f8[:, ::1], f8[:, :, ::1], i8[::1], i8, i8, i8)")
def _iir(
    source: Array, target: Array, sos: Array, state: Array, cursor: Array, left: int, right: int, samples: int
) -> None:
    """For the channels from `left` up to `right`."""
    first, sections, mask = cursor[0], sos.shape[0], source.shape[0] - 1
    for sample in range(first, first + samples):
        row, later = sample & mask, sample + _AHEAD & mask
        for channel in range(left, right, LANES):
            fetch(source, (later, channel))
            fetch(target, (later, channel))
            value = wide(load(source, (row, channel)))
            for section in range(sections):
                near = far = wide(0)
                if sample:
                    near, far = load(state, (section, 0, channel)), load(state, (section, 1, channel))
                output = sos[section, 0] * value + near
                near = sos[section, 1] * value + far - sos[section, 4] * output
                far = sos[section, 2] * value - sos[section, 5] * output
                if sample == first + samples - 1:
                    # On a flat channel the state decays into denormal numbers, which are very slow.
                    near = where(abs(near) < _NEGLIGIBLE, 0, near)
                    far = where(abs(far) < _NEGLIGIBLE, 0, far)
                store(state, (section, 0, channel), near)
                store(state, (section, 1, channel), far)
                value = output
            store(target, (row, channel), value)


def bind(space: Workspace, sos: Array, state: Array, source: Array, target: Array) -> Step:
    buffers, channels = (source, target, sos, state, space.cursor), source.shape[1]

    def long_step(hops: int) -> None:
        def share(start: int, stop: int) -> None:
            _iir(*buffers, start * _SHARE_CHANNELS, min(stop * _SHARE_CHANNELS, channels), hops * space.hop)

        spread(share, -(-channels // _SHARE_CHANNELS), 1)

    if space.max_hops > 1 and space.max_hops * space.hop * channels >= _LEAST_SHARED_VALUES:
        return long_step
    return lambda hops: _iir(*buffers, 0, channels, hops * space.hop)

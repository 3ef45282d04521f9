"""Machine instructions that move samples to the ring one cache line at a time, and fetch ahead.

An ordinary store first reads its line from memory, and pushes out one that the hop still needs. A long chunk
is therefore streamed past the caches.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from nervelane.kernels.ops.intake import LARGEST_VALUE

LINE = 16
"""The float32 values in a cache line."""

_AHEAD_BYTES = 4096
_INT = ir.IntType(32)
_NARROW, _WIDE = ir.VectorType(ir.FloatType(), LINE), ir.VectorType(ir.DoubleType(), LINE)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _fetch_ahead(builder: Any, line: Any, more_bytes: int, *, to_write: bool) -> None:
    """The processor's own prefetching stops at the end of each page. This never faults."""
    later = builder.gep(builder.bitcast(line, cgutils.voidptr_t), [_INT(_AHEAD_BYTES + more_bytes)])
    locality, is_data = _INT(3 if to_write else 2), _INT(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), later, _INT(int(to_write)), locality, is_data)


def _line_mover(*, streams: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def line(kind: Any, array: Any) -> Any:
            first = builder.gep(context.make_array(kind)(context, builder, array).data, values[-1:])
            return builder.bitcast(first, (_NARROW if kind.dtype == numba.float32 else _WIDE).as_pointer())

        *inputs, target = map(line, signature.args[:-1], values)
        is_wide = signature.args[0].dtype == numba.float64
        for part in range(1 + is_wide):
            _fetch_ahead(builder, inputs[0], 64 * part, to_write=False)
        if not streams:
            _fetch_ahead(builder, target, 0, to_write=True)
        given, scales, offsets = (builder.load(each, align=1) for each in inputs)
        scaled = builder.fmul(given if is_wide else builder.fpext(given, _WIDE), scales)
        centred = builder.fptrunc(builder.fsub(scaled, offsets), _NARROW)
        store = builder.store(centred, target, align=64 if streams else 4)
        if streams:
            store.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))
        size = _call(builder, f"llvm.fabs.v{LINE}f64", _WIDE, scaled)
        invalid = builder.fcmp_unordered(">=", size, ir.Constant(_WIDE, [LARGEST_VALUE] * LINE))
        return builder.zext(builder.bitcast(invalid, ir.IntType(LINE)), ir.IntType(64))

    def move_line(typing: Any, source: Any, scale: Any, offset: Any, target: Any, channel: Any) -> Any:
        return numba.int64(source, scale, offset, target, numba.intp), generate

    return intrinsic(move_line)


def _finish_streaming(typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return numba.void(), generate


store_line: Any = _line_mover(streams=False)
"""Inside a kernel: `target = source * scale - offset` for `LINE` channels from `channel` on.

The rows are contiguous. Returns a bit for each invalid value.
"""
stream_line: Any = _line_mover(streams=True)
"""The same, past the caches. `target[channel]` must begin a cache line."""
finish_streaming: Any = intrinsic(_finish_streaming)
"""Inside a kernel: wait until other cores and the GPU can see what was streamed."""

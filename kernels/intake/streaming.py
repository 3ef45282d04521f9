"""Machine instructions that write a long chunk past the processor's caches.

An ordinary store first reads its cache line from memory, and pushes out one that the hop still needs.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from nervelane.kernels.intake import LARGEST_VALUE

LINE = 16
"""The float32 values in a cache line."""

_AHEAD_BYTES = 4096
_INT = ir.IntType(32)
_NARROW, _WIDE = ir.VectorType(ir.FloatType(), LINE), ir.VectorType(ir.DoubleType(), LINE)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _stream_line(typing: Any, source: Any, scale: Any, offset: Any, target: Any, channel: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def line(argument: int) -> Any:
            kind = signature.args[argument]
            first = builder.gep(
                context.make_array(kind)(context, builder, values[argument]).data, values[-1:]
            )
            return builder.bitcast(first, (_NARROW if kind.dtype == numba.float32 else _WIDE).as_pointer())

        # The processor's own prefetching stops at the end of each page. This never faults.
        for part in range(source.dtype.bitwidth // 32):
            later = builder.gep(builder.bitcast(line(0), cgutils.voidptr_t), [_INT(_AHEAD_BYTES + 64 * part)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), later, _INT(0), _INT(2), _INT(1))
        given, scales, offsets = (builder.load(line(argument), align=4) for argument in range(3))
        scaled = builder.fmul(given if source.dtype == numba.float64 else builder.fpext(given, _WIDE), scales)
        store = builder.store(builder.fptrunc(builder.fsub(scaled, offsets), _NARROW), line(3), align=64)
        store.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))
        size = _call(builder, f"llvm.fabs.v{LINE}f64", _WIDE, scaled)
        invalid = builder.fcmp_unordered(">=", size, ir.Constant(_WIDE, [LARGEST_VALUE] * LINE))
        return builder.zext(builder.bitcast(invalid, ir.IntType(LINE)), ir.IntType(64))

    return numba.int64(source, scale, offset, target, numba.intp), generate


def _finish_streaming(typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return numba.void(), generate


stream_line: Any = intrinsic(_stream_line)
"""Inside a kernel: `target = source * scale - offset` for `LINE` channels from `channel` on.

The rows are contiguous, and `target[channel]` begins a cache line. Returns a bit for each invalid value.
"""
finish_streaming: Any = intrinsic(_finish_streaming)
"""Inside a kernel: wait until other cores and the GPU can see what was streamed."""

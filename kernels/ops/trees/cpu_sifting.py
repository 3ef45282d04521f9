"""Parts the links that have reached a leaf from those that go on, with no branch to mispredict."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import inlined
from nervelane.kernels.backends.cpu_lanes import HAS_AVX512

SPARE = 16
"""Both arrays need room for so many more links than there are."""


@inlined
def sift_singly(links: Array, count: int, reached: Array, done: int) -> int:
    """Move the leaves among `links[:count]` to `reached[done:]`, and close up the rest.

    Both keep their order. Returns the count of the rest.
    """
    kept = 0
    for index in range(count):
        link = links[np.uint64(index)]
        links[np.uint64(kept)] = reached[np.uint64(done + index - kept)] = link
        kept += link >= 0
    return kept


def _sift_line(typing: Any, links: Any, index: Any, count: Any, kept: Any, reached: Any, done: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, mask = ir.VectorType(ir.IntType(32), SPARE), ir.VectorType(ir.IntType(1), SPARE)
        kind = ir.FunctionType(vector, [vector, vector, mask])
        compress = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.x86.avx512.mask.compress.v16i32"
        )

        def line(array: int, start: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [values[start]]), vector.as_pointer())

        given, bits = builder.load(line(0, 1), align=4), ir.IntType(SPARE)
        word = values[2].type
        within = builder.trunc(builder.sub(builder.shl(word(1), values[2]), word(1)), bits)
        are_leaves = builder.bitcast(builder.icmp_signed("<", given, vector(None)), bits)
        go_on = builder.and_(builder.not_(are_leaves), within)
        for chosen, place in ((go_on, line(0, 3)), (builder.and_(are_leaves, within), line(4, 5))):
            builder.store(
                builder.call(compress, [given, given, builder.bitcast(chosen, mask)]), place, align=4
            )
        return builder.zext(builder.ctpop(go_on), word)

    return types.int64(links, types.int64, types.int64, types.int64, reached, types.int64), generate


_sift_line_inside: Any = intrinsic(_sift_line)


@inlined
def _sift_lines(links: Array, count: int, reached: Array, done: int) -> int:
    kept = 0
    for index in range(0, count, SPARE):
        kept += _sift_line_inside(links, index, min(count - index, SPARE), kept, reached, done + index - kept)
    return kept


sift = _sift_lines if HAS_AVX512 else sift_singly
"""The same as `sift_singly`, and the quickest way on this processor."""

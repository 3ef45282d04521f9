"""SciPy's BLAS and LAPACK inside CPU twins.

Numba's `np.dot` and `np.linalg.eigh` call the same routines, but they allocate, and their checks take seconds
to compile.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic
from scipy.linalg.lapack import dsyevd_lwork

from nervelane.kernels.backends import Array

PLAIN, TRANSPOSED, WITH_VECTORS, LOWER = b"NTVL"
"""The routines' letters."""


def _routine(library: str, name: str) -> Any:
    """Fortran takes everything by address: an array as it is, and a number from the stack."""
    symbol = f"nervelane_{name}"  # An address would not hold in the next process, which reads the cache.
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True):
            # The processors are little-endian, so an int64 also reads as an int32 or a letter.
            is_array = isinstance(kind, types.Array)
            place = (
                context.make_array(kind)(context, builder, value).data
                if is_array
                else cgutils.alloca_once_value(builder, value)
            )
            places.append(builder.bitcast(place, cgutils.voidptr_t))
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(places))
        builder.call(cgutils.get_or_insert_function(builder.module, declared, symbol), places)
        return context.get_dummy_value()

    def call(typing: Any, arguments: Any) -> Any:
        return types.void(arguments), generate

    return intrinsic(call)


dgemm: Any = _routine("blas", "dgemm")
"""Inside a kernel, with the routine's arguments as one tuple. To Fortran, a C matrix is its transpose."""
dsyevd: Any = _routine("lapack", "dsyevd")
"""Likewise."""


def dsyevd_room(size: int) -> tuple[Array, Array]:
    """`work` and `iwork`, for the eigenvectors of a matrix with `size` rows."""
    floats, integers, _ = dsyevd_lwork(size, compute_v=True, lower=True)
    return np.zeros(int(floats)), np.zeros(integers, np.int64)

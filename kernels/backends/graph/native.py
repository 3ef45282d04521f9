"""The shortest way from Python to a C function of two pointers, without the layers of ctypes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nervelane.kernels.backends.cpu import compiled

_SIGNATURE = types.int32(types.intp, types.intp, types.intp)


def _call_address(typing: Any, function: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [value.type for value in values[1:]])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return _SIGNATURE, generate


_call_inside: Any = intrinsic(_call_address)


@compiled(_SIGNATURE, _nrt=False, nogil=False)
def _call(function: int, first: int, second: int) -> Any:
    return _call_inside(function, first, second)


CALL = _call.get_overload(_SIGNATURE)  # type: ignore[attr-defined]
"""Takes the addresses of a function and of its two arguments, and returns its `int`. It keeps the GIL."""

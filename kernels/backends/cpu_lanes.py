"""Vector registers for CPU twins: `LANES` neighbouring channels at once, with the usual operators.

Each lane rounds as a single number does, so no result depends on `LANES`. A loop that is written so runs
faster than one that LLVM vectorises, and compiles sooner, since it needs no second copy for a remainder or
for arrays that overlap.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES
LANES = 16 if HAS_AVX512 else 8 if "+avx" in _FEATURES else 4
"""The float32 values in one of this processor's registers."""

_INT = ir.IntType(32)
_ELEMENTS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType(), types.boolean: ir.IntType(1)}


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.vector = dtype, ir.VectorType(_ELEMENTS[dtype], LANES)
        super().__init__(f"lanes({dtype})")


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


register_model(_Lanes)(_Model)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _repeated(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, LANES), None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, wanted: _Lanes) -> Any:
    """A single number goes to every lane."""
    if not isinstance(kind, _Lanes):
        return _repeated(builder, context.cast(builder, value, kind, wanted.dtype))
    if kind == wanted:
        return value
    if kind.dtype == types.boolean:
        return builder.uitofp(value, wanted.vector)
    return (builder.fpext if wanted.dtype == types.float64 else builder.fptrunc)(value, wanted.vector)


def _define(operation: Any, generate: Callable[..., Any], *, compares: bool = False) -> None:
    """It works in the type of the first operand that is lanes."""

    def common(kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)

    def result(left: Any, right: Any) -> Any:
        return common((left, right)) and (_Lanes(types.boolean) if compares else common((left, right)))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        wanted = common(signature.args)
        return generate(builder, *(_as_lanes(context, builder, *operand, wanted) for operand in operands))

    type_callable(operation)(lambda context: result)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(lower)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(sign, right, left), right, left)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_sign), compares=True)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(max, _choice(">"))
_define(min, _choice("<"))


def _lower_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    return _call(builder, f"llvm.fabs.v{LANES}f{kind.dtype.bitwidth}", kind.vector, *values)


type_callable(abs)(lambda context: lambda value: value if isinstance(value, _Lanes) else None)
lower_builtin(abs, _Lanes)(_lower_abs)


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The lanes' address, and the count of values from there to the row's end."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    left = builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1])
    return builder.bitcast(first, _Lanes(kind.dtype).vector.as_pointer()), left


def _if_whole(builder: Any, left: Any) -> Any:
    """A mask slows most processors, so only a row's last lanes get one."""
    return builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), likely=True)


def _mask(builder: Any, left: Any) -> Any:
    numbers = ir.Constant(ir.VectorType(_INT, LANES), list(range(LANES)))
    return builder.icmp_signed("<", numbers, _repeated(builder, builder.trunc(left, _INT)))


def _load(typing: Any, array: Any, index: Any) -> Any:
    kind = _Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, left = _locate(context, builder, signature, values)
        name, found = f"llvm.masked.load.v{LANES}f{array.dtype.bitwidth}.p0", []
        with _if_whole(builder, left) as (whole, part):
            with whole:
                found.append((builder.load(place, align=1), builder.block))
            with part:
                arguments = (place, _INT(1), _mask(builder, left), kind.vector(None))
                found.append((_call(builder, name, kind.vector, *arguments), builder.block))
        loaded = builder.phi(kind.vector)
        for value, block in found:
            loaded.add_incoming(value, block)
        return loaded

    return (kind(array, types.UniTuple(types.intp, array.ndim)), generate) if array.layout == "C" else None


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, left = _locate(context, builder, signature, values)
        name = f"llvm.masked.store.v{LANES}f{array.dtype.bitwidth}.p0"
        stored = _as_lanes(context, builder, values[2], value, _Lanes(array.dtype))
        with _if_whole(builder, left) as (whole, part):
            with whole:
                builder.store(stored, place, align=1)
            with part:
                _call(builder, name, ir.VoidType(), stored, place, _INT(1), _mask(builder, left))
        return context.get_dummy_value()

    signature = types.void(array, types.UniTuple(types.intp, array.ndim), value)
    return (signature, generate) if array.layout == "C" else None


def _fetch(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(_locate(context, builder, signature, values)[0], cgutils.voidptr_t)
        to_write, locality, is_data = _INT(0), _INT(2), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, to_write, locality, is_data)
        return context.get_dummy_value()

    return types.void(array, types.UniTuple(types.intp, array.ndim)), generate


def _where(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    kind = chosen if isinstance(chosen, _Lanes) else other

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_as_lanes(context, builder, *option, kind) for option in options))

    return kind(condition, chosen, other), generate


def _conversion(dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], signature.args[0], signature.return_type)

    def convert(typing: Any, value: Any) -> Any:
        return _Lanes(dtype)(value), generate

    return intrinsic(convert)


load: Any = intrinsic(_load)
"""Inside a kernel: `load(array, (row, column))` is the lanes from there on, with 0 past the row's end.

The array is C-contiguous, of any number of dimensions. No index may be negative.
"""
store: Any = intrinsic(_store)
"""Inside a kernel: `store(array, (row, column), lanes)`, in the array's type, and not past the row's end."""
fetch: Any = intrinsic(_fetch)
"""Inside a kernel: ask for what a later `load` will need. The processor foresees no walk down a column."""
where: Any = intrinsic(_where)
"""Inside a kernel: as `np.where`. One of the two options may be a number."""
narrow: Any = _conversion(types.float32)
"""Inside a kernel: float32 lanes of a number, of other lanes, or of a comparison as 0 and 1."""
wide: Any = _conversion(types.float64)
"""The same in float64."""

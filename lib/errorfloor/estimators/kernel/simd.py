"""Short vectors for numba, which keeps them in registers and so can fuse whole formulas.

A vector holds 64 bytes from one row of a C-contiguous matrix. LLVM splits it into what the
processor has. Numbers combine with vectors as in NumPy, but take their precision.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

BYTES = 64
FARTHEST = 36.0  # exp(-36) is lost in rounding, and smaller numbers would soon be subnormal
FAST = ("fast",)
INT = ir.IntType(32)

_intrinsic: Any = intrinsic
OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
ENTRY: dict[str, Any] = OPTIONS | {"nogil": True, "cache": True, "no_cfunc_wrapper": True}
compiled: Any = numba.njit(**ENTRY)
# For what only compiled code calls. A copy of its own would round differently from the caller's,
# and would serve only in the process that compiles it.
inner: Any = register_jitable(forceinline=True, **OPTIONS)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` in every lane, unless it is a vector."""
    if kind == vector:
        return value
    empty = context.get_value_type(vector)(None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT, vector.lanes)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """That of `matrix[i, k]`, the first three arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    i, k = (context.cast(builder, arguments[a], signature.args[a], types.intp) for a in (1, 2))
    row = builder.gep(matrix.data, [builder.mul(i, builder.extract_value(matrix.shape, 1))])
    return builder.gep(row, [k])


def _llvm(name: str, builder: Any, *arguments: Any) -> Any:
    """The LLVM intrinsic `name`, of which the last argument is a vector."""
    vector = arguments[-1].type
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=FAST)


@_intrinsic
def load(_: Any, matrix: Any, i: Any, k: Any) -> Any:
    """The vector that starts at `matrix[i, k]`."""
    vector = Vector(matrix.dtype)

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        pointer = context.get_value_type(vector).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, *call), pointer), align=4)

    return (vector(matrix, i, k), emit) if matrix.layout == "C" else None


@_intrinsic
def entry(_: Any, matrix: Any, i: Any, k: Any) -> Any:
    """`matrix[i, k]`, without a check for negative indices."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call))

    return (matrix.dtype(matrix, i, k), emit) if matrix.layout == "C" else None


@_intrinsic
def store(_: Any, matrix: Any, i: Any, k: Any, value: Any) -> Any:
    """Write a vector, or a number for all its lanes, to `matrix[i, k]` and the entries after it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = _spread(context, builder, arguments[3], value, Vector(matrix.dtype))
        address = _address(context, builder, signature, arguments)
        builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=4)

    return (types.void(matrix, i, k, value), emit) if matrix.layout == "C" else None


@_intrinsic
def lanes(_: Any, matrix: Any) -> Any:
    """The number of entries in a vector of `matrix`."""
    count = Vector(matrix.dtype).lanes
    return types.intp(matrix), lambda context, *_: context.get_constant(types.intp, count)


@_intrinsic
def zeros(_: Any, matrix: Any) -> Any:
    """A vector of zeros in the type of `matrix`."""
    vector = Vector(matrix.dtype)
    return vector(matrix), lambda context, *_: context.get_value_type(vector)(None)


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _llvm("vector.reduce.fadd", builder, arguments[0].type.element(0), arguments[0])

    return vector.dtype(vector), emit


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) for x <= 0, as 2^n exp(r) with |r| <= log(2) / 2, by Taylor's series in r."""
    single = x.type.element == ir.FloatType()
    bits, fraction, degree = (32, 23, 7) if single else (64, 52, 12)
    integers = ir.VectorType(ir.IntType(bits), x.type.count)

    def times_plus(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=FAST), c, flags=FAST)

    x = _llvm("maxnum", builder, x, x.type(-FARTHEST))
    n = _llvm("rint", builder, builder.fmul(x, x.type(1 / math.log(2))))
    r, series = times_plus(n, x.type(-math.log(2)), x), x.type(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        series = times_plus(series, r, x.type(1 / math.factorial(power)))
    # Added to a number this large, n lands in the last bits, from where it moves to the exponent.
    shifted = builder.bitcast(builder.fadd(n, x.type(1.5 * 2.0**fraction)), integers)
    exponent = builder.shl(shifted, integers(fraction))
    return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), x.type)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=FAST)


def _define(function: Any, operation: Callable[..., Any], arity: int = 2) -> None:
    """Teach numba to apply `function` lane by lane."""

    def result(*kinds: Any) -> Vector | None:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs, vector = zip(arguments, signature.args, strict=True), signature.return_type
        return operation(builder, *(_spread(context, builder, *pair, vector) for pair in pairs))

    typer = (lambda a: result(a)) if arity == 1 else (lambda a, b: result(a, b))
    type_callable(function)(lambda _: typer)
    mixed = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for kinds in [(Vector,)] if arity == 1 else mixed:
        lower_builtin(function, *kinds)(emit)


for _name in ("add", "sub", "mul"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), _instruction("f" + _name))
_define(operator.truediv, _instruction("fdiv"))
_define(operator.neg, _instruction("fneg"), 1)
_define(abs, partial(_llvm, "fabs"), 1)
_define(min, partial(_llvm, "minnum"))
_define(math.copysign, partial(_llvm, "copysign"))
_define(math.sqrt, partial(_llvm, "sqrt"), 1)
_define(math.exp, _exp, 1)

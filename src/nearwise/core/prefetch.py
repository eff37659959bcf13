"""Ask for memory before a kernel needs it. The processor cannot foresee a jump to another row."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import int32_t, voidptr_t
from numba.extending import intrinsic

from nearwise.core.compiling import part_of_kernel

LINE = 64  # bytes


@part_of_kernel
def prefetch(array: np.ndarray, start: int, stop: int) -> None:
    """Flat positions of a C-ordered array. It is only a hint, so any position is safe."""
    for at in range(start, stop, LINE // array.itemsize):
        _prefetch_line(array, at)


@intrinsic
def _prefetch_line(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], shape)
        builder.call(hint, [address, int32_t(0), int32_t(3), int32_t(1)])  # to read, nearest, data

    return types.none(array, types.intp), emit

"""Decorators that compile loops with Numba, and two machine instructions for those loops.

Numba's cache does not notice a change to a helper in another file. So after editing this module,
delete the `__pycache__` folders.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

LOOK_AHEAD = 24  # How many rows ahead a loop should `prefetch`.
CACHED_BYTES = 2**18  # A table this small stays in the CPU cache without prefetching.


def jit(function: Function) -> Function:
    """Compile a loop on first use, cache it on disk, and release the GIL while it runs.

    Only Python can call it. For what a compiled loop calls, use `helper` or `inline`.

    Threads come from `ermlab.core.blocks` rather than from Numba, whose own thread pools are
    not all safe to use from several threads or after a fork.
    """
    return _compiled(function)


def jit_fused(function: Function) -> Function:
    """Like `jit`, but allow fused multiply-add, which rounds a·b + c once instead of twice."""
    return _compiled(function, fastmath={"contract"})


def jit_reordered(function: Function) -> Function:
    """Like `jit_fused`, but let sums be reordered so that they use SIMD. No input may be NaN."""
    return _compiled(function, fastmath={"contract", "reassoc", "nnan", "nsz"})


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        loop = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder can be written to, so each process compiles anew.
        return cast(Function, numba.njit(**options)(function))

    @wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        try:
            return loop(*arguments, **keywords)
        except OSError:  # The loop is compiled and has not run, but the cache has no room for it.
            # Numba writes its index first, which may now point at the code of an older version.
            for index in Path(loop.stats.cache_path).glob("*.nbi"):
                with suppress(OSError):
                    index.unlink()
            return loop(*arguments, **keywords)

    return cast(Function, run)


def helper(function: Function) -> Function:
    """Compile a function that compiled loops call. It is cached as a part of each of them."""
    return cast(Function, numba.njit(error_model="numpy")(function))


def inline(function: Function) -> Function:
    """Inline a helper into the compiled loops that call it, since passing arrays is slow."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def _prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """In a compiled loop, start to load ``array.flat[index]`` into the cache, and go on."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [address, word(0), word(3), word(1)])  # Read, keep close, data.
        return context.get_dummy_value()

    return numba.void(array, index), generate


prefetch = intrinsic(_prefetch)


def _add_pair(_typing_context: Any, pairs: Any, row: Any, _first: Any, _second: Any) -> Any:
    """In a compiled loop, add two numbers at once to a row of a contiguous (n, 2) float64 array."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(pairs)(context, builder, arguments[0]).data
        pair, word = ir.VectorType(ir.DoubleType(), 2), ir.IntType(32)
        address = builder.gep(builder.bitcast(data, pair.as_pointer()), [arguments[1]])
        addend = builder.insert_element(pair(ir.Undefined), arguments[2], word(0))
        addend = builder.insert_element(addend, arguments[3], word(1))
        builder.store(builder.fadd(builder.load(address, align=8), addend), address, align=8)
        return context.get_dummy_value()

    return numba.void(pairs, row, numba.float64, numba.float64), generate


add_pair = intrinsic(_add_pair)

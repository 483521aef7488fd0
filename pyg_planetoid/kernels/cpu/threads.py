"""Runs Numba kernels on torch's own threads.

A kernel is a serial function of a range::

    @jit
    def _double(begin, end, x, out):
        for i in range(begin, end):
            out[i] = 2 * x[i]

    parallel_for(_double, len(x), x, out, grain=50_000)

Numba's ``parallel=True`` is not used. It compiles a kernel a second time; and depending on the
layer that it finds, it aborts after a fork or under two Python threads, resets torch's thread
count, or starts a pool that competes with torch's spinning one.

Handing a kernel to OpenMP takes Numba's private calling convention. So that is done only on the
versions of Numba that it was tested on. On others, after a fork, and where torch's OpenMP cannot be
reached, a pool of Python threads calls the kernel in the public way.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import njit, typeof, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from torch import Tensor

from pyg_planetoid.runtime.forks import is_forked
from pyg_planetoid.runtime.kernel_cache import KERNELS, saving_in_turns, stamp_of

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_OLDEST_NUMBA, _NEWEST_NUMBA = (0, 60), (0, 68)
_CHUNKS_PER_THREAD = 8
_compiled: dict[Any, tuple[Any, int] | None] = {}


def _openmp_entry() -> int | None:
    """The address of the entry point of torch's OpenMP runtime. Windows builds have none."""
    if not _OLDEST_NUMBA <= numba.version_info.short <= _NEWEST_NUMBA:
        return None
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(entry, ctypes.c_void_p).value if entry else None


_FORK, _STAMP = _openmp_entry(), stamp_of(KERNELS)


def jit(function: Any = None, **options: Any) -> Any:
    """``numba.njit``, cached on disk, without the GIL and without checks for division by 0."""
    if function is None:
        return partial(jit, **options)
    # Numba watches only the kernel's own file, but keeps its cache under the kernel's name.
    function.__qualname__ += f"_{_STAMP}"
    options = _OPTIONS | options
    try:
        return saving_in_turns(njit(function, **options))
    except RuntimeError:  # It has found no folder that it can write to.
        options["cache"] = False
        return njit(function, **options)


def device_function(function: Any) -> Any:
    """Marks a function that only kernels call. It is compiled and cached as a part of them."""
    return register_jitable(error_model="numpy", _nrt=True)(function)


def inline_function(function: Any) -> Any:
    """A :func:`device_function` for inner loops. It counts no references, so it cannot allocate."""
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def parallel_for(kernel: Any, count: int, *args: Any, grain: int = 1) -> None:
    """Calls ``kernel(begin, end, *args)`` on disjoint ranges that cover ``range(count)``.

    Args:
        kernel: A :func:`jit` function that returns nothing.
        count: How many items there are.
        args: Tensors (which arrive as arrays), arrays, numbers, ``None``, or tuples of the last
            three.
        grain: The fewest items worth handing to a thread: some 10 microseconds of work.
    """
    args = tuple(
        [arg.numpy(force=arg.requires_grad) if isinstance(arg, Tensor) else arg for arg in args]
    )
    threads = torch.get_num_threads()
    if threads == 1 or count < 2 * grain:
        kernel(0, count, *args)
        return

    chunk = max(grain, count // (threads * _CHUNKS_PER_THREAD))
    if _FORK is None or is_forked() or (compiled := _launcher(kernel, args)) is None:
        _run_in_pool(kernel, threads, count, chunk, args)
    elif compiled[0](_FORK, threads, compiled[1], count, chunk, args):
        raise RuntimeError(f"the kernel {kernel.__name__} failed, most likely for lack of memory")


def _run_in_pool(kernel: Any, threads: int, count: int, chunk: int, args: tuple) -> None:
    begins = iter(range(0, count, chunk))

    def work() -> None:
        for begin in begins:
            kernel(begin, min(begin + chunk, count), *args)

    pool = _pool(threads - 1, os.getpid())
    helpers = [pool.submit(work) for _ in range(min(threads - 1, (count - 1) // chunk))]
    try:
        work()
    finally:
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()


@cache
def _pool(size: int, pid: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(size)


def _launcher(kernel: Any, args: tuple) -> tuple[Any, int] | None:
    key = (kernel, _kind(args))
    if key not in _compiled:
        try:
            _compiled[key] = _compile(kernel, args)
        except Exception:  # The pool does without, and reports any fault of the kernel itself.
            _compiled[key] = None
    return _compiled[key]


def _kind(arg: Any) -> Any:
    """Tells Numba's types apart, in a tenth of the time of ``typeof``."""
    if isinstance(arg, np.ndarray):
        return arg.dtype, arg.ndim, arg.flags.num
    return (type(arg), *map(_kind, arg)) if isinstance(arg, tuple) else type(arg)


def _compile(kernel: Any, args: tuple) -> tuple[Any, int]:
    """Returns the launcher for these arguments, and the address of the kernel's machine code."""
    arg_types = typeof(args)
    signature = (types.int64, types.int64, *arg_types)
    kernel.compile(signature)
    result = kernel.overloads[signature]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return _launch.compile((*[types.int64] * 5, arg_types)), address


@jit
def _launch(fork: int, threads: int, address: int, count: int, chunk: int, args: tuple) -> int:
    return _run_team(fork, threads, (address, count, chunk, args))  # type: ignore[call-arg]


@intrinsic
def _run_team(_: Any, fork: Any, threads: Any, job: Any) -> Any:
    """``GOMP_parallel(worker, &frame, threads, 0)``; returns whether the kernel raised."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = cgutils.int32_t(0)
        # The frame: the job, the first item that no thread has taken, and the failure flag.
        fields = [values[2], context.get_constant(types.int64, 0), zero]
        frame = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, fields))
        worker = _define_worker(context, builder.module, frame.type, job[3])
        call = [worker, frame, builder.trunc(values[1], zero.type), zero]
        fork_type = ir.FunctionType(ir.VoidType(), [value.type for value in call])
        builder.call(builder.inttoptr(values[0], fork_type.as_pointer()), call)
        return builder.load(cgutils.gep_inbounds(builder, frame, 0, 2))

    return types.int32(fork, threads, job), generate


def _define_worker(context: Any, module: Any, frame_type: Any, arg_types: Any) -> Any:
    """What each thread runs: take the next chunk and call the kernel, until none is left."""
    worker = ir.Function(module, ir.FunctionType(ir.VoidType(), [frame_type]), "worker")
    worker.linkage = "internal"
    entry, take, call, done = (worker.append_basic_block() for _ in range(4))
    builder = ir.IRBuilder(entry)
    job, taken, failed = (cgutils.gep_inbounds(builder, worker.args[0], 0, i) for i in range(3))
    address, count, chunk, args = cgutils.unpack_tuple(builder, builder.load(job), 4)
    builder.branch(take)

    builder.position_at_end(take)
    begin = builder.atomic_rmw("add", taken, chunk, "monotonic")
    builder.cbranch(builder.icmp_signed("<", begin, count), call, done)

    builder.position_at_end(call)
    end = builder.add(begin, chunk)
    end = builder.select(builder.icmp_signed("<", end, count), end, count)
    signature = types.none, (types.int64, types.int64, *arg_types)
    kernel = builder.inttoptr(address, context.call_conv.get_function_type(*signature).as_pointer())
    values = [begin, end, *cgutils.unpack_tuple(builder, args, len(arg_types))]
    status, _ = context.call_conv.call_function(builder, kernel, *signature, values)
    with builder.if_then(status.is_error, likely=False):
        builder.store(cgutils.int32_t(1), failed)
    builder.branch(take)

    builder.position_at_end(done)
    builder.ret_void()
    return worker

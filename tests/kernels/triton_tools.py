"""Checks Triton kernels with no GPU, inside the ordinary test run.

    with triton_on_cpu() as compiled:
        walks = walker.walk(start, 5, seed=0)  # CPU tensors, through kernels/cuda
    assert compiled

Only the block is affected, so on a machine with a GPU the other tests still use the real one.
"""

import ast
import contextlib
import inspect
import os
import warnings
from unittest import mock

import pytest

from pyg_planetoid import kernels

triton = pytest.importorskip("triton")


@contextlib.contextmanager
def triton_on_cpu(only=None, *, compile=True):
    """Makes ``kernel()`` hand out the CUDA back end for CPU tensors, and interprets its launches.

    Yields a list that receives each launch's kernel, compiled for sm_90 with the same arguments.

    Args:
        only: The names of the kernel modules to swap; by default all.
        compile: Whether to compile at all.
    """
    from triton.runtime.jit import JITFunction

    compiled, load = [], kernels._load

    def swapped(backend, name):
        return load("cuda" if only is None or name in only else backend, name)

    def run(function, *args, grid, warmup, **kwargs):
        if compile:
            compiled.append(_compile_for_sm90(function, args, kwargs))
        with _interpreter() as interpreted:
            return interpreted(function).run(*args, grid=grid, warmup=warmup, **kwargs)

    with mock.patch.object(kernels, "_load", swapped), mock.patch.object(JITFunction, "run", run):
        yield compiled


def _compile_for_sm90(function, args, kwargs):
    """Specialises the arguments as ``JITFunction.run`` does, and compiles down to a cubin."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, make_backend
    from triton.runtime.jit import create_function_from_signature

    target = GPUTarget("cuda", 90, 32)
    backend = make_backend(target)
    binder = create_function_from_signature(function.signature, function.params, backend)
    options, *source = function._pack_args(backend, kwargs, *binder(*args, **kwargs))
    with _no_lost_loop_variables():
        kernel = triton.compile(ASTSource(function, *source), target, options.__dict__)
    assert kernel.asm["cubin"]
    return kernel


def _no_lost_loop_variables():
    """Fails on a fault that the interpreter cannot show.

    Triton carries a variable round a loop only if one trial pass changes it. After ``a = b``
    before the loop, ``a, b = b, c`` inside it therefore leaves ``a`` constant.
    """
    from triton.compiler.code_generator import CodeGenerator

    find_carries = CodeGenerator._find_carries

    def checked(generator, loop, liveins, *args, **kwargs):
        result = find_carries(generator, loop, liveins, *args, **kwargs)
        targets = [line.targets[0] for line in loop.body if isinstance(line, ast.Assign)]
        names = {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
        lost = {n for n in names if isinstance(liveins.get(n), triton.language.tensor)}
        assert lost <= set(result[0]), f"the loop loses {lost - set(result[0])}"
        return result

    return mock.patch.object(CodeGenerator, "_find_carries", checked)


@contextlib.contextmanager
def _interpreter():
    """What ``TRITON_INTERPRET=1`` does at import, for functions that are already decorated."""
    import triton.language as tl
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    functions = {}

    def interpreted(function):
        return functions.setdefault(function.fn, InterpretedFunction(function.fn))

    def call(function, *args, **kwargs):
        return interpreted(function)(*args, **kwargs)

    # The interpreter patches the language and leaves some of it patched, which breaks compiling.
    spaces = [tl, tl.core, tl.math, *filter(inspect.isclass, vars(tl.core).values())]
    saved = [(space, dict(vars(space))) for space in spaces]
    try:
        with (
            mock.patch.dict(os.environ, TRITON_INTERPRET="1"),
            mock.patch.object(JITFunction, "__call__", call),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "overflow encountered")  # hashes wrap on purpose
            yield interpreted
    finally:
        for space, before in saved:
            for name, value in list(vars(space).items()):
                if name not in before:
                    delattr(space, name)
                elif value is not before[name]:
                    setattr(space, name, before[name])

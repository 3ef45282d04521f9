import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints
from nervelane.kernels.backends.cuda_source import OPTIONS, source_text
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.custom import Code, PluginError

_THREADS = 64


@functools.cache
def _compiled(name: str, source: str | None, kind: str, finders: str) -> Any:
    if source is None:
        raise PluginError(f'The plug-in "{name}" has no CUDA code. Give it some, or use the back end cpu.')
    frame = source_text(Path(__file__).with_name(f"{kind}.cu"))
    # In a namespace, the plug-in's names can't collide with ours, now or later.
    text = f'{frame}namespace learned {{\n{finders}}}\nnamespace plugin {{\n#line 1 "plug-in"\n{source}\n}}\n'
    kernel = cupy.RawKernel(text, f"run_{kind}", options=(*OPTIONS, "-DPLUGGED"))
    try:
        kernel.compile()
    except Exception as error:  # CuPy has no common base for compiler and driver failures.
        raise PluginError(f'The CUDA code of the plug-in "{name}" doesn\'t compile: {error}') from None
    return kernel


def _named(code: Code) -> list[tuple[str, Array]]:
    return sorted(code.parameters.items()) if isinstance(code.parameters, Mapping) else []


def _compile(code: Code, kind: str) -> Any:
    """Each named array gets a function that finds it among all parameters."""
    finders, start = [], 0
    for name, array in _named(code):
        body = f"return {{all.values + {start}, {array.size}}};"
        finders.append(f"__device__ inline Parameters {name}(Parameters all) {{ {body} }}\n")
        start += array.size
    return _compiled(code.name, code.cuda, kind, "".join(finders))


def _parameters(code: Code) -> tuple[Array, np.int32]:
    arrays = (
        [array for _, array in _named(code)] if isinstance(code.parameters, Mapping) else [code.parameters]
    )
    flat = np.concatenate([*map(np.ravel, arrays), [0.0]], dtype=np.float64)  # Never empty.
    return cupy.asarray(flat), np.int32(len(flat) - 1)


def bind_signal(space: Workspace, code: Code, state: Array, source: Array, target: Array) -> Step:
    kernel, channels = _compile(code, "filter"), source.shape[1]
    arguments = (*_parameters(code), source, target, state, space.cursor, *ints(*state.shape, space.mask))
    return lambda hops: kernel(
        (blocks(channels, _THREADS),), (_THREADS,), (*arguments, *ints(hops * space.hop))
    )


def bind_features(
    space: Workspace, code: Code, count: int, source: Array, features: Array, column: int
) -> Step:
    kernel = _compile(code, "feature")
    sizes = ints(count, source.shape[1], space.mask, space.hop, space.window, features.shape[1], column)
    arguments = (*_parameters(code), source, features, space.cursor, *sizes)
    return lambda hops: kernel((hops, blocks(count, _THREADS)), (_THREADS,), arguments)


def bind_margins(code: Code, features: Array, margins: Array) -> Step:
    kernel, classes = _compile(code, "margin"), margins.shape[1]
    arguments = (*_parameters(code), features, margins, *ints(features.shape[1], classes))
    return lambda hops: kernel((hops, blocks(classes, _THREADS)), (_THREADS,), arguments)

"""CUDA source as NVRTC gets it. It needs no CuPy, so a machine without a GPU can check that it compiles."""

from pathlib import Path

OPTIONS = ("--std=c++17",)


def source_text(path: Path) -> str:
    """The file, after `common.cuh` and the headers in its own folder.

    Pasting the headers, where an `#include` would do, puts them into the key of CuPy's disk cache.
    """
    parts = [Path(__file__).with_name("common.cuh"), *sorted(path.parent.glob("*.cuh")), path]
    return "".join(f'#line 1 "{part.name}"\n{part.read_text(encoding="utf-8")}\n' for part in parts)

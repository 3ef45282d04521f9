"""CUDA source as NVRTC gets it. It needs no CuPy, so a machine without a GPU can check that it compiles."""

from pathlib import Path

OPTIONS = ("--std=c++17",)


def source_text(path: Path) -> str:
    """The file with `common.cuh` before it.

    Pasting the header, where an `#include` would do, puts it into the key of CuPy's disk cache.
    """
    common = Path(__file__).with_name("common.cuh").read_text(encoding="utf-8")
    return f'{common}\n#line 1 "{path.name}"\n{path.read_text(encoding="utf-8")}'

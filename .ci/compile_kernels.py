"""Compiles every CUDA source with NVRTC, for each supported architecture. It needs no GPU."""

import ctypes
import sys
from importlib.metadata import files
from pathlib import Path

from nervelane.kernels.backends.cuda_source import OPTIONS, source_text

ARCHITECTURES = ("sm_75", "sm_87", "sm_90")


def load_nvrtc() -> ctypes.CDLL:
    libraries = sorted(str(file.locate()) for file in files("nvidia-cuda-nvrtc") or () if ".so" in file.name)
    for library in libraries:  # NVRTC looks for its built-ins by name, and they are on no search path.
        if "builtins" in library:
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(next(library for library in libraries if "libnvrtc.so" in library))


def complaints(nvrtc: ctypes.CDLL, path: Path, architecture: str) -> str:
    """The compiler's errors and warnings."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source_text(path).encode(), path.name.encode(), 0, None, None
    )
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture={architecture}")]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return log.value.decode().strip() or (f"NVRTC returned {status}" if status else "")


def main() -> int:
    nvrtc = load_nvrtc()
    sources = sorted((Path(__file__).parent.parent / "kernels").rglob("*.cu"))
    failed = not sources
    for path in sources:
        for architecture in ARCHITECTURES:
            if text := complaints(nvrtc, path, architecture):
                print(f"{path} for {architecture}:\n{text}")
                failed = True
    print(f"NVRTC: {len(sources)} sources for {', '.join(ARCHITECTURES)}: {'FAILED' if failed else 'ok'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

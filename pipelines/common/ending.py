"""How a process is asked to end, and how its children end with it, on each system."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

_WINDOWS_WAITS_S = 5.0
_CLOSE_EVENT = 2
"""Above it are those of logging off and shutting down, and below it Ctrl-C and Ctrl-Break."""

_REAPER = """
import os, signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
parent, child = map(int, sys.argv[1:])
while os.getppid() == child:
    try:
        os.kill(parent, 0)
    except OSError:
        os.kill(child, signal.SIGKILL)
    time.sleep(0.5)
"""

_kept: list[object] = []


def on_request(handler: Callable[[int, Any], object] | signal.Handlers = signal.default_int_handler) -> None:
    """Handle SIGTERM, and the closing of the terminal's window. By default both then act as Ctrl-C does."""
    signal.signal(signal.SIGTERM, handler)
    _on_window_closing(handler)


def leave_to_the_parent() -> None:
    """In a child: outlast a request to end the whole group, so that the parent finishes first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    on_request(signal.SIG_IGN)
    # A child ends when its pipe closes, but a frozen one wouldn't notice. Windows has `take_children_along`.
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, int(signal.SIGKILL))
    elif sys.platform != "win32":
        start_reaper()


def start_reaper() -> None:
    """A small process that kills this one once its parent has gone."""
    command = [sys.executable, "-I", "-S", "-c", _REAPER, str(os.getppid()), str(os.getpid())]
    _kept.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL))


def take_children_along() -> None:
    """On Windows, have the system kill every process that this one starts, when this one ends."""
    if sys.platform == "win32":
        kernel, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = handle
        job = handle(kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION in 64 bits, with only JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE.
        limits, extended_limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, 0x2000), 9
        if kernel.SetInformationJobObject(job, extended_limits, limits, ctypes.sizeof(limits)):
            kernel.AssignProcessToJobObject(job, handle(kernel.GetCurrentProcess()))


def _on_window_closing(handler: Callable[[int, Any], object] | signal.Handlers) -> None:
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, handler)

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint32)
        def hold_on(event: int) -> bool:
            if event < _CLOSE_EVENT:
                return False
            signal.raise_signal(signal.SIGBREAK)
            time.sleep(_WINDOWS_WAITS_S)  # The process is ended as soon as this returns.
            return True

        _kept.append(hold_on)
        ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(hold_on, True)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, handler)

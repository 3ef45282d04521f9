"""Loads pylsl, with discovery confined to this machine unless the user says otherwise."""

import ctypes
import functools
import importlib
import importlib.util
import logging
import os
import threading
from pathlib import Path
from typing import Any, Literal, TypeAlias

from nervelane.pipelines.common.errors import StreamError

log = logging.getLogger(__name__)

Scope: TypeAlias = Literal["machine", "lan"]

SCOPE_VARIABLE = "NERVELANE_LSL_SCOPE"
"""The scope is kept in the environment, so that child processes have it too."""

_QUIET = "[log]\nlevel = -3\n"
# Without KnownPeers, liblsl 1.17 finds only the newest outlet on a machine. The default range of 32 ports
# runs out: each stream takes one, and a closed outlet's port stays taken for a minute.
_THIS_MACHINE = """
[ports]
IPv6 = disable
AllowRandomPorts = 0
PortRange = 384
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
MachineAddresses = {127.0.0.1}
AddressesOverride = {127.0.0.1}
Interfaces = {127.0.0.1}
TTLOverride = 0
[lab]
KnownPeers = {127.0.0.1}
"""
_loading = threading.Lock()


def set_scope(scope: str | None) -> None:
    """Choose how far discovery reaches. It must come before the first use of LSL."""
    if scope is not None:
        os.environ[SCOPE_VARIABLE] = scope


def user_config() -> Path | None:
    """The user's own configuration, from the places where liblsl looks for one."""
    if named := os.environ.get("LSLAPICFG"):
        if not Path(named).is_file():
            # liblsl would fall back to its defaults, which reach the whole network.
            raise StreamError(f"LSLAPICFG names {named}, which is not a file. Correct it or unset it.")
        return Path(named)
    places = (Path("lsl_api.cfg"), Path.home() / "lsl_api/lsl_api.cfg", Path("/etc/lsl_api/lsl_api.cfg"))
    return next((place for place in places if os.access(place, os.R_OK)), None)


def is_confined() -> bool:
    """Whether LSL is to stay on this machine by our own configuration."""
    return user_config() is None and os.environ.get(SCOPE_VARIABLE, "machine") == "machine"


def reach() -> str:
    """Where streams are looked for, and how to look further. Every "not found" message ends with it."""
    if config := user_config():
        text = f"Discovery follows {config}, which overrides --lsl-scope."
    elif os.environ.get(SCOPE_VARIABLE) == "lan":
        text = "Discovery covers the local network (--lsl-scope lan). A firewall must pass ports 16571-16604."
    else:
        text = "Discovery stays on this machine. For a stream on another one, use --lsl-scope lan."
    return (
        f"{text} A container needs host networking (network_mode: host). On Linux's own bridge, "
        "the amplifier's address as KnownPeers in lsl_api.cfg will do."
    )


def pylsl() -> Any:
    """The configured pylsl module."""
    with _loading:
        return _load()


def now() -> float:
    """The LSL clock, in seconds. All of a machine's processes share it."""
    return float(_clock()())


def keeping_gil(function: Any) -> Any:
    """A function of liblsl that never waits, without the release of the GIL that wakes other threads."""
    kept = ctypes.PyDLL(pylsl().lib.lib._name)[function.__name__]
    kept.restype = function.restype
    return kept


@functools.cache
def _clock() -> Any:
    return keeping_gil(pylsl().lib.lib.lsl_local_clock)


@functools.cache
def _load() -> Any:
    own_config = user_config()
    scope = os.environ.get(SCOPE_VARIABLE, "machine")
    if scope not in ("machine", "lan"):
        raise StreamError(f'{SCOPE_VARIABLE} is "{scope}". Set it to machine or lan.')
    try:
        module = importlib.import_module("pylsl")
    except RuntimeError:
        module = _load_with_borrowed_library()
    if own_config is None:
        try:
            module.set_config_content(_QUIET + (_THIS_MACHINE if scope == "machine" else ""))
        except NotImplementedError:
            raise StreamError(
                "This liblsl is older than 1.17.7 and can't be confined to this machine. "
                "Upgrade it, or name your own configuration in LSLAPICFG."
            ) from None
    log.info("liblsl: %s", module.library_info())
    return module


def _load_with_borrowed_library() -> Any:
    """pylsl has no liblsl for Linux on Arm, or for an old glibc. The wheel of MNE-LSL has one."""
    spec = importlib.util.find_spec("mne_lsl")
    libraries = sorted(Path(spec.origin).parent.glob("lsl/lib/liblsl.so*")) if spec and spec.origin else []
    if libraries:
        os.environ["PYLSL_LIB"] = str(libraries[-1])
    try:
        return importlib.import_module("pylsl")
    except RuntimeError:
        raise StreamError(
            "liblsl was not found. pylsl doesn't include it for an old glibc, "
            "or for Linux on Arm. Run `pip install --no-deps mne-lsl`, whose copy is then used, "
            "or set PYLSL_LIB to your own build."
        ) from None

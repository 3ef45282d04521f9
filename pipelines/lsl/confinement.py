"""Keeps our outlets from other machines, where discovery is confined to this one.

liblsl binds an outlet's data and time ports to every interface, and has no setting for that. Linux can tie
a socket to one interface afterwards.
"""

import contextlib
import logging
import os
import socket
import sys
from typing import Any
from xml.etree import ElementTree

log = logging.getLogger(__name__)

_PORTS = {"v4data_port": socket.SOCK_STREAM, "v4service_port": socket.SOCK_DGRAM}


def confine(outlet: Any) -> None:
    """Tie the outlet's ports to the loopback interface."""
    if sys.platform != "linux":
        return
    about = ElementTree.fromstring(outlet.get_info().as_xml())
    left = {(kind, int(about.findtext(name) or 0)) for name, kind in _PORTS.items()}
    for name in os.listdir("/proc/self/fd"):  # noqa: PTH208
        with contextlib.suppress(OSError):  # It is no socket, or has been closed.
            found = socket.socket(fileno=int(name))
            try:
                if _is_server(found) and (place := (found.type, found.getsockname()[1])) in left:
                    found.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                    left.remove(place)
            finally:
                found.detach()
    if left:
        log.warning("Other machines may reach the LSL outlet %s. Use a firewall.", about.findtext("name"))


def _is_server(found: socket.socket) -> bool:
    takes_callers = found.type == socket.SOCK_DGRAM or found.getsockopt(
        socket.SOL_SOCKET, socket.SO_ACCEPTCONN
    )
    return found.family == socket.AF_INET and bool(takes_callers)

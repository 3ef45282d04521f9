"""The console's files. They hold nothing of the user's, and so need no token."""

import base64
import hashlib
import re
from pathlib import Path

from fastapi import APIRouter, Request, Response

from nervelane.service.common.errors import NotFoundError

CONSOLE_FILES = "/console"

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parent.parent / "console"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
# In memory, so that no request touches the disk or can name another file.
_FILES = {
    path.relative_to(_FOLDER).as_posix(): path.read_bytes()
    for path in _FOLDER.rglob("*")
    if path.suffix in _TYPES
}
_TAGS = {name: f'"{hashlib.sha256(content).hexdigest()[:16]}"' for name, content in _FILES.items()}


def _policy() -> str:
    """Only our own scripts run, no text can become markup, and no other page can frame the Arm button."""
    import_map = re.findall(rb'<script type="importmap">(.*?)</script>', _FILES["index.html"], re.DOTALL)[0]
    digest = base64.b64encode(hashlib.sha256(import_map).digest()).decode()
    return (
        f"default-src 'self'; script-src 'self' 'sha256-{digest}'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; frame-src blob:; object-src 'none'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    )


_HEADERS = {
    "Content-Security-Policy": _policy(),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def page(request: Request) -> Response:
    return await file("index.html", request)


@router.get(CONSOLE_FILES + "/{name:path}")
async def file(name: str, request: Request) -> Response:
    if name not in _FILES:
        raise NotFoundError("The console has no such file.")
    headers = _HEADERS | {"ETag": _TAGS[name]}
    if request.headers.get("if-none-match") == _TAGS[name]:
        return Response(status_code=304, headers=headers)
    return Response(_FILES[name], headers=headers, media_type=_TYPES[Path(name).suffix])

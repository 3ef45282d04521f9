"""Disks as Windows and macOS have them, imitated."""

import asyncio
import os
from pathlib import Path

import pytest

from nervelane.pipelines.common import atomic
from nervelane.service.common.errors import ConflictError, StorageError
from nervelane.service.store.folder import Folder


def test_a_name_that_differs_only_in_case_never_touches_the_others_file(tmp_path, monkeypatch):
    folder, unlink = Folder(tmp_path, ".json"), Path.unlink
    asyncio.run(folder.write("grip", b"1"))
    monkeypatch.setattr(os.path, "exists", lambda path: Path(path).name.lower() in os.listdir(tmp_path))  # noqa: PTH208
    monkeypatch.setattr(
        Path, "unlink", lambda path, **more: unlink(path.with_name(path.name.lower()), **more)
    )
    with pytest.raises(ConflictError, match="only in case"):
        asyncio.run(folder.write("Grip", b"2"))
    asyncio.run(folder.delete("Grip"))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"grip.json": b"1"}
    asyncio.run(folder.delete("grip"))
    assert folder.names() == []


def test_a_file_that_is_open_for_a_moment_is_replaced_afterwards(tmp_path, monkeypatch):
    folder, replace, refusals = Folder(tmp_path), Path.replace, [1, 1]

    def refusing(partial, path):
        if refusals and refusals.pop():
            raise PermissionError(13, "Access is denied")
        return replace(partial, path)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(atomic, "_OPEN_FILES_BLOCK_S", 60)
    asyncio.run(folder.write("grip", b"1"))
    refusals += [1] * 99
    monkeypatch.setattr(atomic, "_OPEN_FILES_BLOCK_S", 0.01)
    with pytest.raises(StorageError, match="may have it open"):
        asyncio.run(folder.write("grip", b"2"))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"grip": b"1"}

"""Small files that stand for huge ones."""

import tracemalloc
import zipfile

import numpy as np
import pytest
import scipy.io

from nervelane.pipelines import NervelaneError, RecipeError, load_recipe, read_recording
from nervelane.pipelines.importing.features import load_features

ZEROS = np.broadcast_to(np.int16(0), (1 << 20, 8))


@pytest.mark.parametrize("merge", [False, True])
def test_aliases_of_aliases_are_refused(tmp_path, merge):
    lines = ["a0: &a0 {x: 1, y: 2}"]
    for level in range(1, 6):
        many = f"[{', '.join([f'*a{level - 1}'] * 9)}]"
        lines.append(f"a{level}: &a{level} " + (f"{{<<: {many}}}" if merge else many))
    (path := tmp_path / "r.yaml").write_text("\n".join(lines))
    with pytest.raises(RecipeError, match="limit of 100,000 values"):
        load_recipe(path)


def test_a_plain_alias_is_read_and_one_that_holds_itself_is_refused(tmp_path):
    (path := tmp_path / "r.yaml").write_text(
        "window_ms: &ms 200\nhop_ms: *ms\nfeatures: [{stage: hudgins}]\nclassifiers: [{stage: lda}]"
    )
    assert load_recipe(path).hop_ms == 200
    path.write_text("features: &a [*a]")
    with pytest.raises(RecipeError, match="limit of 100,000 values"):
        load_recipe(path)


def write_npz(path, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive, archive.open("x.npy", "w") as member:
        np.save(member, ZEROS)


def write_mat(path):
    scipy.io.savemat(path, {"x": ZEROS}, do_compression=True)


def write_hdf5(path):
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", (8, 1 << 24), np.int16, chunks=True).attrs["MATLAB_class"] = b"int16"
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("a.npz", write_npz, read_recording),
        ("a.npz", lambda path: write_npz(path, zipfile.ZIP_BZIP2), read_recording),
        ("a.npz", write_npz, load_features),
        ("a.mat", write_mat, read_recording),
        ("a.mat", write_hdf5, read_recording),
    ],
)
def test_a_file_that_expands_too_far_is_refused_before_it_does(tmp_path, monkeypatch, name, write, read):
    monkeypatch.setattr("nervelane.pipelines.recordings.expansion.FREE_EXPANSION_BYTES", 1 << 20)
    write(path := tmp_path / name)
    refused = pytest.raises(NervelaneError, match="32 times its size plus 1 MiB")
    with refused:  # Imports count as memory too.
        read(path)
    tracemalloc.start()
    with refused:
        read(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < ZEROS.nbytes / 2

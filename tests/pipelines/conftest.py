"""What spares these tests from doing the same work again."""

import functools

import pytest

from nervelane.pipelines.recordings.formats import npz


@pytest.fixture(scope="session", autouse=True)
def unpack_once():
    """Each archive of `emg_3dc` takes a second to decompress, and many tests read it."""
    load, kept = npz.load_arrays, functools.cache(npz.load_arrays)

    def load_arrays(path):
        if path.parent.name != "emg_3dc":
            return load(path)
        return {name: array.copy("K") for name, array in kept(path).items()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(npz, "load_arrays", load_arrays)
        yield

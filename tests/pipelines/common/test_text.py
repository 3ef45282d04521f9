import tracemalloc

import pytest

from nervelane.pipelines.common.text import decode, open_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["µV", "é", "a (µV)\n1\n", "x,label\n1,fermé", '"à";"°C"\n"1";"€"\n', ""])
def test_small_files(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    with open_text(tmp_path / "a") as file:
        assert file.read() == decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_file_that_a_crash_padded_with_zeros(encoding):
    text = "a (µV)\n1\n" + "\0" * 512
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_a_large_file_streams_and_its_one_late_accent_is_right(tmp_path, encoding):
    decode(b"\xe9")  # The library loads its tables once.
    # In UTF-8, the two bytes of the accent lie in two blocks.
    text = ("1" * 1023 + "\n") * 8191 + "1" * 1023 + "é"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    tracemalloc.start()
    try:
        with open_text(tmp_path / "a") as file:
            assert [line[-2:] for line in file if not line.isascii()] == ["1é"]
        assert tracemalloc.get_traced_memory()[1] < len(text) / 4
    finally:
        tracemalloc.stop()

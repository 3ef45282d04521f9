import pytest

from nervelane.pipelines.common.children import only_gpu


@pytest.mark.parametrize(
    ("visible", "device", "expected"), [(None, 2, "2"), ("3,1", 1, "1"), ("3,1", 2, ""), ("", 0, "")]
)
def test_an_engine_sees_only_its_own_gpu(monkeypatch, visible, device, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert only_gpu(device) == {"CUDA_VISIBLE_DEVICES": expected}

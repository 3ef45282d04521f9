"""The routes of stored models."""

from nervelane.pipelines.models.file import from_bytes, to_bytes
from tests.support.models import grip
from tests.support.processes import wait_for


def test_the_shareable_file_lacks_the_wearers_signal_and_the_backup_keeps_it(service):
    stored = set((service.data_dir / "models").iterdir())
    response = service.http.get("/v1/models/grip/shareable")
    assert 'filename="grip-shared.safetensors"' in response.headers["content-disposition"]
    shared, signal = from_bytes(response.content), {n for n in grip().arrays if n.startswith("memory.")}
    assert signal and set(shared.arrays) == set(grip().arrays) - signal
    assert all(
        not array.size or (array == grip().arrays[name]).all() for name, array in shared.arrays.items()
    )

    assert service.http.get("/v1/models/grip/file").content == to_bytes(grip())
    wait_for(lambda: set((service.data_dir / "models").iterdir()) == stored, "the copy to be removed")
    assert "no model" in service.refused(404, "GET", "/v1/models/absent/shareable")
    assert not shared.gate["taught"].size

"""Networks in a running service. Whatever is wrong with one, the pipeline beside it misses no hop."""

import io

import numpy as np
import onnx
import pytest

from nervelane.kernels.ops.inference import trial
from nervelane.pipelines import ModelError, Pipeline, import_model
from nervelane.pipelines.models.file import to_bytes
from tests.support import networks
from tests.support.networks import convolution, exported, forged, in_place_of_convolution
from tests.support.outlet import Amplifier, holding, unique_name


def with_weights_elsewhere():
    model = onnx.load_from_string(in_place_of_convolution("y = Identity(logits)"))
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    model.graph.initializer[0].external_data.add(key="location", value="weights.bin")
    return model.SerializeToString()


def waiting_for_the_signal():
    loop = networks.looping(1 << 62)
    return in_place_of_convolution(
        **loop | {"after": loop["after"].replace("Identity(goes)", "Less(seed, floor)")}
    )


REFUSED = {
    "another file": with_weights_elsewhere,
    "custom operator": lambda: in_place_of_convolution("y = mylab.Spike(logits)"),
    "limit is 20,000": lambda: in_place_of_convolution("y = Abs(logits) " * 20_000),
    "could hang": waiting_for_the_signal,
    "GiB of memory": lambda: in_place_of_convolution(**networks.HUNGRY),
    "aren't those that the model says": lambda: in_place_of_convolution("y = ReduceMax(logits)"),
}


@pytest.fixture
def bystander(service, follow, stream):
    """A pipeline without a network in the same engine. Afterwards, it must have sent every hop."""
    with Amplifier(stream):
        subscriber = follow("bystander", deadline_ms=5000)
        first, engine = subscriber.wait(label="fist"), service.engine().pid
        yield
        hops = subscriber.hops(first, subscriber.wait(label="fist", fresh=True))
    assert set(np.diff([hop["sample"] for hop in hops])) == {50}
    assert ({hop["label"] for hop in hops}, service.engine().pid) == ({"fist"}, engine)


def test_a_bad_network_is_refused_or_gives_the_safe_state(service, follow, bystander, monkeypatch):
    for words, make in REFUSED.items():
        assert words in service.refused(422, "PUT", "/v1/models/bad", content=to_bytes(forged(make())))

    monkeypatch.setattr(trial, "MOST_SECONDS", 0.3)
    with pytest.raises(ModelError, match="hangs"):
        Pipeline(forged(in_place_of_convolution(**networks.looping(1 << 62))), backend="cpu")
    monkeypatch.undo()

    service.upload("brittle", forged(in_place_of_convolution(**networks.BRITTLE)))
    with Amplifier(unique_name()) as amplifier:
        subscriber = follow(source={"name": amplifier.name}, model="brittle", policy={"max_bad_channels": 8})
        subscriber.wait(label="fist")
        amplifier.change = lambda chunk, first: 100 * chunk
        subscriber.wait(state="bad_signal", prediction=None, label="rest", fresh=True)


def test_one_that_is_slower_than_its_hop_is_refused(service, bystander):
    """Its hop is a millisecond, and it takes a great many rounds on any processor."""
    model = forged(in_place_of_convolution(**networks.looping(5000)))
    recipe = model.recipe.model_copy(update={"hop_ms": 1})
    kept = {key: arrays for key, arrays in model.learned.items() if key != "memory"}
    service.upload("slow", type(model)(model.blueprint.model_copy(update={"recipe": recipe}), kept))
    body = holding(unique_name(), model="slow")
    assert "its hop is 1 ms" in service.refused(409, "PUT", "/v1/pipelines/hand", json=body)


def test_a_network_is_imported_by_rest_and_is_warm_when_it_is_swapped_in(service, follow, stream, tmp_path):
    exported().save(tmp_path / "train.npz")
    form = {"network": io.BytesIO(convolution()), "features": (tmp_path / "train.npz").read_bytes()}
    model = service.call("POST", "/v1/models/both/import?beside=grip&weight=2&outputs=logits", files=form)
    assert [(each["stage"], each["weight"]) for each in model["recipe"]["classifiers"]] == [
        ("lda", 1),
        ("network", 2),
    ]
    with Amplifier(stream):
        subscriber = follow(deadline_ms=5000)
        first = subscriber.wait(label="fist")
        service.call("PUT", "/v1/pipelines/hand", json=holding(stream, model="both", deadline_ms=5000))
        hops = subscriber.hops(first, subscriber.wait(since=first, label="fist", model_id=model["model_id"]))
    assert set(np.diff([hop["sample"] for hop in hops])) == {50}
    assert {hop["prediction"] for hop in hops} == {"fist"}


def test_an_import_refuses_nan_whatever_the_check():
    content = convolution(**networks.BRITTLE | {"most": -10.0})
    with pytest.raises(ModelError, match="gives NaN"):
        import_model(content, exported(), check=False, backend="cpu")

import pickle
import re
import sys

import numpy as np
import pytest
from scipy.signal import sosfilt
from scipy.special import softmax

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import (
    ModelError,
    NervelaneError,
    Pipeline,
    Policy,
    RecipeError,
    evaluate,
    load_recipe,
    train,
)
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.plugins import registry
from tests.support.kernels import chunks, windows
from tests.support.models import emg, recipe, signal_of
from tests.support.plugins import EXAMPLE, lay_out_example, lay_out_package, remove_example

SIGNAL = signal_of(emg(1))[1500:2600]
ODD = """
import numpy as np
from nervelane.pipelines.plugins import FeaturePlugin

class Mean(FeaturePlugin):
    def names(self, channels): return ["mean"]
    def compute(self, window, parameters): return [np.abs(window).mean()]

class Unfinished(FeaturePlugin):
    def names(self, channels): return channels

class Reserved(Mean):
    weight: int = 1

class Raising(Mean):
    def fit(self, training): training.windows[0][0] = 0

class Failing(Mean):
    def compute(self, window, parameters): return parameters[0]

class Brittle(Mean):
    def compute(self, window, parameters): return [np.nan if window.max() > 3000 else np.abs(window).mean()]
    cuda = '''__device__ double feature(int, Window window, Parameters) {
        double sum = 0;
        for (int time = 0; time < window.samples; ++time)
            for (int channel = 0; channel < window.channels; ++channel)
                sum += window(time, channel) > 3000 ? window(-1, 0) : fabs(window(time, channel));
        return sum / (window.samples * window.channels);
    }'''

class Misshapen(Mean):
    def names(self, channels): return channels

class Infinite(Mean):
    def compute(self, window, parameters): return [np.log(window.var())]

class Misspelt(Mean):
    cuda = "__device__ double feature(int, Window, Parameters) { return nothing; }"

class Layered(Mean):
    path: str
    def names(self, channels): return "abc"
    def fit(self, training): return dict(np.load(self.path))
    def compute(self, window, learned):
        assert (learned["mixing"].dtype, learned["picks"].dtype) == (np.float32, np.int16)
        return np.tanh(learned["mixing"] @ np.abs(window).mean(axis=0)[learned["picks"]])
    cuda = '''__device__ double feature(int index, Window window, Parameters all) {
        const Parameters mixing = learned::mixing(all), picks = learned::picks(all);
        double sum = 0;
        for (int pick = 0; pick < picks.size; ++pick)
            for (int time = 0; time < window.samples; ++time)
                sum += mixing[index * picks.size + pick] * fabs(window(time, picks[pick])) / window.samples;
        return tanh(sum);
    }'''

class Astray(Mean):
    def names(self, channels): return "abcd"
    def compute(self, window, parameters): return window[0, :4]
    cuda = '''__device__ double feature(int index, Window window, Parameters parameters) {
        const double read[] = {parameters[0], window(-1, 0), window(window.samples, 0), window(0, 8)};
        return read[index];
    }'''
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """The example, beside plug-ins with every kind of fault."""
    lay_out_example(tmp_path)
    names = [*re.findall(r"class (\w+)", ODD), "np"]
    points = {name.lower(): f"odd:{name}" for name in names} | {"hudgins": "odd:Mean", "twice": "odd:Mean"}
    lay_out_package(tmp_path, "odd", points, ODD)
    lay_out_package(tmp_path, "broken", {"broken": "broken:Stage", "twice": "broken:Stage"}, "import absent")
    monkeypatch.syspath_prepend(tmp_path)
    registry.installed.cache_clear()
    yield tmp_path
    registry.installed.cache_clear()
    for module in ("mylab_stages", "odd"):
        sys.modules.pop(module, None)


def example(backend="cpu"):
    return train(str(EXAMPLE / "recipe.yaml"), [emg()], backend=backend)


def test_the_example_is_its_formulas_in_any_chunks_and_live(backend):
    model = from_bytes(to_bytes(example(backend.name)))
    passed = np.pad(sosfilt(model.learned["signal.0"]["sos"], SIGNAL - SIGNAL[0], axis=0), ((2, 0), (0, 0)))
    energy = passed[1:-1] ** 2 - passed[2:] * passed[:-2]
    rows = np.log(np.abs(windows(energy, 200, 50)).mean(axis=1) + model.learned["features.0"]["parameters"])
    means = model.learned["classifiers.0"]["parameters"].reshape(5, 8)
    whole = Decoder(model, backend, live=False).decode([SIGNAL])[3:]
    np.testing.assert_allclose(
        whole, softmax(-((rows[:, None] - means) ** 2).sum(axis=2), 1), rtol=1e-3, atol=1e-30
    )
    for live in (True, False):
        decoder = Decoder(model, backend, live=live)
        for cut_at in ((7, 7, 420), (333,)):
            np.testing.assert_array_equal(decoder.decode(chunks(SIGNAL, cut_at))[3:], whole)
    assert evaluate(model, [emg(1, 1)], backend=backend.name).trial_accuracy == 1


def test_settings_are_checked_and_kept():
    level, vote = (
        {"stage": "mylab.level", "floor": 0.5},
        [{"stage": "mylab.centroid", "weight": 2.0}, {"stage": "lda"}],
    )
    mixed = recipe(branches=[{"signal": [{"stage": "mylab.teager"}], "features": [level]}], classifiers=vote)
    dumped = mixed.model_dump(mode="json")
    assert (dumped["branches"][0]["features"], dumped["classifiers"][0]) == ([level], vote[0])
    assert load_recipe(dumped) == mixed == pickle.loads(pickle.dumps(mixed))
    assert mixed.model_dump(exclude_defaults=True)["branches"][0]["features"][0] == level
    with pytest.raises(RecipeError, match=r"features\.0\.floor: Input should be greater than 0"):
        recipe(features=[level | {"floor": 0}])
    with pytest.raises(
        RecipeError, match=r'features\.0\.flor: there is no such setting \(did you mean "floor"'
    ):
        recipe(features=[level | {"flor": 1}])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mylab.levl", r'no stage "mylab.levl" \(did you mean "mylab.level"\?\)'),
        ("mylab.teager", "another kind of stage"),
        ("lda", "another kind of stage"),
        ("broken", "of broken fails to import: ModuleNotFoundError"),
        ("twice", "packages .* each offer"),
        ("np", "must be a subclass of"),
        ("unfinished", "must define compute"),
        ("reserved", "the setting weight"),
        ("raising", "failed in fit: .*read-only"),
        ("failing", '"failing" failed in compute: IndexError'),
        ("misshapen", r"must give the shape \(8,\), not \(1,\)"),
        ("infinite", "NaN or inf for a flat signal"),
    ],
)
def test_a_fault_is_named(name, message):
    with pytest.raises(NervelaneError, match=message):
        train(recipe(features=[{"stage": name}]), [emg(0, 1)], backend="cpu")


def test_trees_get_no_say_on_a_feature_that_is_not_finite(backend):
    brittle = recipe(features=[{"stage": "brittle"}], classifiers=[{"stage": "decision_tree"}])
    spiked = SIGNAL.copy()
    spiked[1060, 0] += 6000
    model = train(brittle, [emg(0, 1)], backend=backend.name)
    *_, before, last = Pipeline(model, Policy(max_bad_channels=8), backend=backend.name).push(spiked)
    assert before.prediction is not None
    assert (last.state, last.prediction) == ("bad_signal", None)


def test_a_built_in_stage_keeps_its_name(caplog):
    assert train(recipe(), [emg(0, 1)], backend="cpu").width == 32
    assert caplog.text.count('"hudgins" of odd is ignored, because a built-in stage has that name') == 1
    assert "odd" not in sys.modules
    with pytest.raises(NervelaneError, match=r'(?s)(?=.*"hudgins" of odd is ignored)(?=.*fails to import)'):
        registry.check_installed()


def test_a_model_needs_its_plug_in_at_its_revision(site, monkeypatch):
    content = to_bytes(example())
    monkeypatch.setattr(registry.find("mylab.level"), "revision", 2)
    with pytest.raises(ModelError, match="revision 1 of the plug-in, and 2 is installed"):
        from_bytes(content)
    remove_example(site)
    registry.installed.cache_clear()
    with pytest.raises(
        ModelError, match=r'no stage "mylab\.teager"\. If it is a plug-in, install its package'
    ):
        from_bytes(content)


@pytest.mark.gpu
def test_cuda_code_that_is_absent_wrong_or_astray_harms_nothing():
    cuda = get_backend("cuda")
    models = {
        name: train(recipe(features=[{"stage": name}]), [emg(0, 1)], backend="cpu")
        for name in ("mean", "misspelt", "astray")
    }
    with pytest.raises(NervelaneError, match=r"has no CUDA code.*back end cpu"):
        Decoder(models["mean"], cuda, live=True)
    with pytest.raises(NervelaneError, match=r"(?s)doesn't compile.*nothing"):
        Decoder(models["misspelt"], cuda, live=True)
    decoder = Decoder(models["astray"], cuda, live=True)
    decoder.decode([SIGNAL[:300]])
    assert np.isnan(cuda.download(decoder.features)).all()


def test_named_arrays_keep_their_shapes_and_go_into_the_file_and_its_id(backend, site):
    mixing, picks = np.random.default_rng(0).normal(0, 0.01, (3, 4)).astype("f4"), np.int16([6, 0, 3, 1])

    def trained(**arrays):
        np.savez(path := site / "weights.npz", **arrays)
        plan = recipe(features=[{"stage": "layered", "path": str(path)}])
        return from_bytes(to_bytes(train(plan, [emg()], backend=backend.name)))

    model, other = trained(mixing=mixing, picks=picks), trained(mixing=2 * mixing, picks=picks)
    for odd, words in (
        ({"a-b": picks}, "name must be"),
        ({"b": [np.nan]}, "not finite"),
        ({"b": ["x"]}, "needs"),
    ):
        with pytest.raises(NervelaneError, match=f"failed in fit.*{words}"):
            trained(mixing=mixing, picks=picks, **odd)
    (site / "weights.npz").unlink()
    decoder = Decoder(model, backend, live=False)
    hops = len(decoder.decode([SIGNAL]))
    passed = sosfilt(model.learned["signal.0"]["sos"], SIGNAL - SIGNAL[0], axis=0)
    expected = np.tanh(np.abs(windows(passed, 200, 50)).mean(axis=1)[:, picks] @ mixing.T)
    np.testing.assert_allclose(backend.download(decoder.features)[3:hops], expected, atol=1e-4)
    assert model.id != other.id
    forged = {**model.learned["features.0"], "named_x(){} int y": picks}
    with pytest.raises(ModelError, match="name must be"):
        Model(model.blueprint, model.learned | {"features.0": forged})

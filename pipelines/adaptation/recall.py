"""Fits a model's stages and classifiers from snippets alone, and tries such a fit on other snippets."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.evaluation.scores import confusion_of
from nervelane.pipelines.models.memory import MEMORY_KEY, Snippets
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.networks import frozen_keys
from nervelane.pipelines.stages.rest_gate import RestGate
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.training.gate import fit_gate
from nervelane.pipelines.training.members import answer
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet

PARTS = 3


class Recall:
    """The model's own signal stages, its limits of quality and its background stay as they are."""

    def __init__(self, model: Model, backend: Backend, blueprint: Blueprint | None = None) -> None:
        """`blueprint` may have other classes than the model's."""
        self.model, self._backend, self.blueprint = model, backend, blueprint or model.blueprint
        # Snippets have been through the signal stages, and have no targets.
        recipe = model.recipe.model_copy(update={"signal": (), "forces": False})
        self._behind = self.blueprint.model_copy(update={"recipe": recipe, "controls": ()})
        classes, rest = self.blueprint.classes, self.blueprint.rest
        self._rest = None if rest is None else classes.index(rest)

    def data(self, snippets: Snippets) -> TrainingSet:
        """Their windows, with each snippet as a trial."""
        like = TrainingSignal(
            self._backend, self.model.layout, 0, [], [], None, self._behind.classes, self._rest
        )
        labels, owners = snippets.labels[snippets.owners].astype(np.int64), snippets.owners
        none, has_offset = np.zeros_like(labels), recipes.keeps_offset(self.model.recipe)
        signal, used = snippets.as_signal(like), self.model.used
        return TrainingSet(
            self._behind, signal, labels, owners, none, none, [], [], none, none, used, has_offset=has_offset
        )

    def fit(self, snippets: Snippets, *, guards: bool) -> dict[str, Learned]:
        """All arrays of the stages. The `guards` are the speed and the rest gate."""
        model = self.model
        kept = {
            key: model.learned[key]
            for key in (*dict(recipes.trunk(model.recipe)), *frozen_keys(model.recipe), QUALITY_KEY)
        }
        fitter = Fitter(self.data(snippets), learned=kept)
        if guards:
            fitter.guards()
        if guards and len(others := model.gate.get("others", ())):
            seconds, gate = float(model.gate["background_s"][0]), fitter.learned[recipes.GATE_KEY]
            others = np.asarray(others, np.float64)
            fitter.learned[recipes.GATE_KEY] = RestGate().with_background(gate, others, seconds, self._rest)
        fitter.members(fitter.features())
        return fitter.learned

    def trusted_gate(self) -> Learned:
        """A rest gate of the calibration's snippets alone."""
        data = self.data(Snippets.of(self.model.learned[MEMORY_KEY]))
        return fit_gate(RestGate(), data, data.signal, np.ones(len(data.labels), bool))

    def answers(self, learned: dict[str, Learned], snippets: Snippets) -> NDArray[np.float32]:
        """(the snippets' windows, classes) probabilities, from a fit."""
        rows = Fitter(self.data(snippets), learned=learned).features()
        return answer(self.model.recipe, learned, rows, len(self.blueprint.classes), self._backend)

    def confusion(self, taught: Snippets, tried: Snippets) -> NDArray[np.int64]:
        """Of the windows of `tried`, under a fit to `taught`."""
        answers = self.answers(self.fit(taught, guards=False), tried).argmax(axis=1)
        return confusion_of(tried.labels[tried.owners].astype(np.int64), answers, len(self.blueprint.classes))


def thirds_of(snippets: Snippets) -> NDArray[np.int64]:
    """For each snippet, which third of its class it is in. A class of one snippet is in none."""
    thirds = np.full(len(snippets.labels), -1)
    for label in np.unique(snippets.labels):
        if len(own := np.flatnonzero(snippets.labels == label)) > 1:
            thirds[own] = np.arange(len(own)) * PARTS // len(own)
    return thirds

"""The best channels or features within a budget, as a recipe."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import BaseModel

from nervelane.pipelines.analysis import front_end, reports, searches
from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.analysis.holdout import nest
from nervelane.pipelines.analysis.settings import ChannelSettings, checked
from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import RecipeError, TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.folds import refuse_copies
from nervelane.pipelines.evaluation.scores import score
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recipes.sizing import adapted, lay_out
from nervelane.pipelines.recordings.recording import Recording, reading_warnings
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.training.members import answer, fit_classifiers
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet, gather

_MOST_FEATURES = 5000


@dataclass(frozen=True, kw_only=True)
class ChannelChoice(Findings):
    """What `analyze_channels` returns. Public: `recipe`, `save_recipe`, and the methods of every analysis."""

    recipe: Recipe
    """It names its channels, so it trains on the whole recordings."""
    settings: ChannelSettings
    candidates: list[str]
    """Every channel, or every feature."""
    curve: list[dict[str, Any]]
    """The choice is last."""
    all_accuracy: float
    classes: tuple[str, ...]
    by: str
    held_out: str
    warnings: list[str]
    read_warnings: list[str]

    def describe(self) -> dict[str, Any]:
        return {
            "channels": list(self.recipe.channels or ()),
            "features": self.curve[-1]["chosen"] if self.settings.choose == "features" else None,
            "method": self.settings.method,
            "holdout_accuracy": self.curve[-1]["holdout_accuracy"],
            "all": {"count": len(self.candidates), "holdout_accuracy": self.all_accuracy},
            "curve": self.curve,
            "classes": list(self.classes),
            "by": self.by,
            "held_out": self.held_out,
            "recipe": _written(self.recipe),
            "warnings": self.warnings,
        }

    def table(self) -> list[dict[str, Any]]:
        return self.curve

    def save_recipe(self, path: FilePath) -> None:
        """Write the recipe as YAML, or as JSON if the name ends in .json."""
        content = _written(self.recipe)
        if Path(path).suffix.lower() == ".json":
            text = json.dumps(content, indent=2) + "\n"
        else:
            text = yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True)
        save(text.encode(), path)

    def _report(self) -> bytes:
        return reports.channels(self)


def analyze_channels(
    recordings: Sequence[Recording],
    budget: int,
    *,
    recipe: Recipe | str | None = None,
    choose: Literal["channels", "features"] = "channels",
    method: Literal["genetic", "rough"] = "genetic",
    population: int = 96,
    generations: int = 30,
    penalty: float = 0.0,
    bins: int = 4,
    classes: Sequence[str] | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> ChannelChoice:
    """Choose at most `budget` channels or features. docs/analysis.md describes the settings."""
    settings, progress = checked(ChannelSettings, locals()), progress or silent
    progress(0.0, "reading")
    base, left_out = front_end.unmixed(front_end.chosen(recipe, recordings))
    searched = front_end.per_channel(base)
    data = gather(searched, recordings, classes=classes, settle_s=settle_s, seed=seed, backend=backend)
    refuse_copies(recordings)
    layout, searched = data.signal.layout, data.blueprint.recipe
    feature_names = recipes.feature_names(searched, layout)
    if len(feature_names) > _MOST_FEATURES:
        raise TrainingError(
            f"The search takes at most {_MOST_FEATURES} features, and these channels have "
            f"{len(feature_names)}. Give fewer with --channels, or a recipe with fewer features."
        )
    candidates = feature_names if choose == "features" else list(layout.channels)
    owners = np.arange(len(feature_names)) % len(candidates)
    search, measure = (
        (searches.genetic, "search_accuracy") if method == "genetic" else (searches.rough, "entropy_bits")
    )
    with data.signal.backend.batch():
        features, nested = Fitter(data).features(), nest(data)
        problem = searches.Problem(data.signal.backend, features, data.labels, owners, nested)
        all_accuracy = _holdout_accuracy(data, problem, np.ones(len(owners), bool))
        curve: dict[int, dict[str, Any]] = {}
        for number, (genes, value) in enumerate(search(problem, settings), 1):
            kept = np.isin(owners, genes)
            # The choice must come last, even if a smaller budget kept as many.
            curve = {count: row for count, row in curve.items() if count < len(genes)}
            curve[len(genes)] = {
                "count": len(genes),
                "holdout_accuracy": _holdout_accuracy(data, problem, kept),
                measure: value,
                "chosen": [candidates[gene] for gene in genes],
            }
            progress(min(number / len(searches.budgets(budget)), 1.0), f"{len(genes)} {choose}")
    if not curve:
        raise TrainingError(
            "No channel tells the classes apart. Check the labels, or use the method genetic."
        )

    used = np.unique(np.flatnonzero(kept) % len(layout.channels))
    channels = tuple(layout.channels[channel] for channel in used)
    changes: dict[str, Any] = {"channels": channels}
    if choose == "features":
        changes |= {"signal": searched.signal, "adaptive": False, **_picked(searched, layout, kept)}
    elif recipe is None and not looks_like_eeg(recordings[0].channels):
        base = front_end.best_preset(channels)  # The plain one only makes the search quick.
    changes["description"] = f"The best {len(genes)} of {len(candidates)} {choose}, by a {method} search."
    warnings = []
    try:
        written = load_recipe(dict(base) | changes)
        lay_out(adapted(written, channels, layout.rate_hz), channels, layout.rate_hz)
    except RecipeError as error:
        written = load_recipe(dict(searched) | changes)
        warnings.append(f"The recipe has the search's features and LDA, since its own don't fit. {error}")
    if left_out:
        warnings.append(
            f"The search and the recipe leave out the stages that mix channels: {listed(left_out)}."
        )
    if nested.by == "time":
        warnings.append(
            "A class has fewer than three trials, so trials were cut into stretches. "
            "The accuracies are higher than a new recording would give."
        )
    return ChannelChoice(
        recipe=written,
        settings=settings,
        candidates=candidates,
        curve=list(curve.values()),
        all_accuracy=all_accuracy,
        classes=data.blueprint.classes,
        by=nested.by,
        held_out=nested.held_out,
        warnings=warnings,
        read_warnings=reading_warnings(recordings),
    )


def _holdout_accuracy(data: TrainingSet, problem: searches.Problem, kept: NDArray[np.bool_]) -> float:
    (train, test), recipe = problem.nested.outer, data.blueprint.recipe
    rows, labels, classes = problem.features[:, kept], problem.labels, len(data.blueprint.classes)
    learned = fit_classifiers(
        recipe, Examples(rows[train], labels[train], classes, problem.backend, 0, data.signal.rest)
    )
    probabilities = answer(recipe, learned, rows[test], classes, problem.backend)
    return score(labels[test], probabilities, data.trials[test]).balanced_accuracy


def _picked(recipe: Recipe, layout: Layout, kept: NDArray[np.bool_]) -> dict[str, Any]:
    """The keys `features` and `branches` of a recipe with only the kept columns of this one."""
    flags, own, branches = iter(kept), [], []
    for path in recipes.paths(recipe):
        picks = []
        for _, stage in path.features:
            if names := [name for name in stage.names(layout) if next(flags)]:
                picks.append({"stage": "pick", "of": stage, "keep": names})
        if not path.signal:
            own += picks
        elif picks:
            branches.append({"signal": [stage for _, stage in path.signal], "features": picks})
    return {"features": own, "branches": branches}


def _written(value: Any) -> Any:
    """Settings as a person would write them: without the defaults, but with each stage's name."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        always = ("stage", "format_version")
        return {name: _written(own) for name, own in value if name in always or own != fields[name].default}
    return [_written(item) for item in value] if isinstance(value, tuple) else value

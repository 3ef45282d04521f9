"""A study's file, and the people and candidates that it stands for."""

import glob
import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from nervelane.pipelines.common.errors import RecipeError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.common.settings import Settings, Text, did_you_mean, listed, validating
from nervelane.pipelines.evaluation.folds import MOST_FOLDS, Grouping
from nervelane.pipelines.recipes.loading import PRESETS, load_recipe, read_mapping
from nervelane.pipelines.recipes.recipe import Recipe, members
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.stages.imported import CheckedClassifier, CheckedRegressor

_MOST_CANDIDATES = 1000
_PERSON = "{person}"

_Grid = dict[Text, Annotated[tuple[JsonValue, ...], Field(min_length=1)]]
_OR_ITS_RECIPE = BeforeValidator(lambda value: {"recipe": value} if isinstance(value, str) else value)
_Patterns = Annotated[
    tuple[str, ...],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Entry(Settings):
    """One of a study's recipes."""

    recipe: Any
    """A preset's name, a file, or the recipe itself."""
    name: Text | None = None
    settings: _Grid = Field(default_factory=dict)


class Adapting(Settings):
    """To the start of the person or session that is left out. Only what follows is scored."""

    repetitions: int = Field(ge=1, le=1000)
    """The start lasts until every class has had so many trials."""
    labels: bool = True


class StudySettings(Settings):
    """All of a study but its files. docs/evaluation.md#studies describes the keys."""

    recipes: tuple[Annotated[Entry, _OR_ITS_RECIPE], ...] = Field(min_length=1)
    settings: _Grid = Field(default_factory=dict)
    read: ReadOptions = Field(default_factory=ReadOptions)
    classes: Annotated[tuple[Text, ...], Field(min_length=2, max_length=MOST_CLASSES)] | None = None
    settle_s: float = Field(0.0, ge=0, le=3600)
    rest: Text | None = None
    by: Grouping | Literal["person", "session"] | None = None
    adapt: Adapting | None = None
    folds: int | None = Field(None, ge=2, le=MOST_FOLDS)
    seed: int = Field(0, ge=0, lt=2**32)
    commands: bool = True

    @property
    def grouping(self) -> Grouping | None:
        """Of the folds within one person's recordings."""
        return None if self.by == "person" or self.by == "session" else self.by

    @property
    def is_across(self) -> bool:
        """Whether a whole person or session is left out."""
        return self.by in ("person", "session")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.adapt and not self.is_across:
            raise ValueError("adapt needs `by: person` or `by: session`")
        if self.folds and self.is_across:
            raise ValueError(f"folds has no effect, since each {self.by} is left out in turn")
        return self


class StudyFile(StudySettings):
    """With patterns of files."""

    format_version: Literal[1] = 1
    people: Any
    background: Any = None


class _People(Settings):
    people: dict[Text, _Patterns] = Field(min_length=1)


class Candidate(NamedTuple):
    """A recipe with one value for each of the settings that vary."""

    name: str
    settings: dict[str, JsonValue]
    recipe: Recipe

    @property
    def settings_text(self) -> str:
        """Such as `window_ms=150 classifiers.0.trees=50`."""
        return " ".join(
            f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in self.settings.items()
        )

    @property
    def title(self) -> str:
        """The name and the settings."""
        return f"{self.name} {self.settings_text}".strip()


@dataclass(frozen=True)
class Plan:
    """A study, with every file found and every recipe checked."""

    name: str
    study: StudySettings
    people: dict[str, list[Path]]
    candidates: list[Candidate]
    background: dict[str, list[Path]]

    def counts_commands(self, recipe: Recipe) -> bool:
        """Epochs have them only as selections, and a regression has false starts only on background."""
        return (
            self.study.commands
            and (recipe.selects or not recipe.epochs)
            and bool(recipe.classifiers or self.background)
        )


def load_plan(path: Path) -> Plan:
    """Paths in the file count from its folder."""
    if not path.is_file():
        raise RecipeError(f"There is no study file {path}.")
    content = read_mapping(path)
    if not isinstance(content, dict):
        raise RecipeError(f"The study {path.name} must be a mapping with the keys people and recipes.")
    with validating(RecipeError, f"The study {path.name} is not valid."):
        study = StudyFile.model_validate(content)
        people = _people(study.people, path.parent, "people")
        background = _people(study.background, path.parent, "background") if study.background else {}
    settings = StudySettings(**{name: getattr(study, name) for name in StudySettings.model_fields})
    return make_plan(path.stem, settings, people, background, path.parent)


def make_plan(
    name: str,
    study: StudySettings,
    people: dict[str, list[Path]],
    background: dict[str, list[Path]],
    folder: Path | None,
) -> Plan:
    """Recipes' files count from `folder`. With None, no recipe may be a file."""
    if study.by == "person" and len(people) < 2:
        raise RecipeError("people: leaving a person out takes two or more.")
    if study.by == "session" and background:
        raise RecipeError("background belongs to no session. Leave it out, or choose another `by`.")
    if background and (lacking := [person for person in people if person not in background]):
        raise RecipeError(f"background: {listed(lacking)} has none, so the people couldn't be compared.")
    if background and not study.commands:
        raise RecipeError("background bears only on commands. Leave it out, or `commands: false`.")
    count = sum(math.prod(map(len, (study.settings | entry.settings).values())) for entry in study.recipes)
    if count > _MOST_CANDIDATES:
        raise RecipeError(
            f"The study's recipes and settings make {count:,} candidates, "
            f"and the limit is {_MOST_CANDIDATES:,}. Give fewer values."
        )
    candidates = [one for entry in study.recipes for one in _candidates(entry, study.settings, folder)]
    titles = [candidate.title for candidate in candidates]
    if twice := [title for title in dict.fromkeys(titles) if titles.count(title) > 1]:
        raise RecipeError(f"The study has {listed(twice)} twice. Remove one, or give it another name.")
    if len({bool(candidate.recipe.regressors) for candidate in candidates}) > 1:
        raise RecipeError(
            "The study has both classifiers and regressions, which share no measure. Make it two."
        )
    if study.is_across and any(each.recipe.epochs == "beats" for each in candidates):
        raise RecipeError(
            "Heartbeats have a score of their own. Run `cross-validate`, with a file for each person."
        )
    if study.adapt and candidates[0].recipe.regressors:
        raise RecipeError("adapt counts the trials of classes, and a regression has none. Leave it out.")
    return Plan(name, study, people, candidates, background)


def _people(given: object, folder: Path, key: str) -> dict[str, list[Path]]:
    if isinstance(given, dict):
        named = _People.model_validate({"people": {str(name): files for name, files in given.items()}}).people
        return {
            name: [*dict.fromkeys(folder / one for each in patterns for one in _matches(each, folder, key))]
            for name, patterns in named.items()
        }
    if not isinstance(given, str) or _PERSON not in given:
        raise RecipeError(
            f"{key}: give each name with its files, or one pattern such as data/{_PERSON}_session*.npz."
        )
    pattern = Path(given).expanduser().as_posix()
    words = {"*": "[^/]*", "?": "[^/]", _PERSON: "(?P=person)"}
    parts = re.split(r"(\*|\?|\{person\}|\[[^\]]+\])", pattern)
    expression = "".join(words.get(part, "[^/]" if part[:1] == "[" else re.escape(part)) for part in parts)
    finder = re.compile(expression.replace("(?P=person)", "(?P<person>[^/]+?)", 1))
    people: dict[str, list[Path]] = {}
    for found in _matches(pattern.replace(_PERSON, "*"), folder, key):
        if match := finder.fullmatch(Path(found).as_posix()):
            people.setdefault(match["person"], []).append(folder / found)
    if not people:
        raise RecipeError(f'{key}: no file matches "{given}" in {folder.resolve()}.')
    return people


def _matches(pattern: str, folder: Path, key: str) -> list[str]:
    pattern = str(Path(pattern).expanduser())
    if (folder / pattern).exists():  # A file's own name may hold brackets.
        return [pattern]
    if found := sorted(glob.glob(pattern, root_dir=folder)):  # noqa: PTH207 (Path.glob takes no absolute path)
        return found
    raise RecipeError(f'{key}: no file matches "{pattern}" in {folder.resolve()}.')


def _candidates(entry: Entry, shared: _Grid, folder: Path | None) -> Iterator[Candidate]:
    if isinstance(entry.recipe, str):
        file = folder / entry.recipe if folder and entry.recipe not in PRESETS else None
        if entry.recipe not in PRESETS and not (file and file.is_file()):
            kinds = f"neither a preset nor a file in {folder.resolve()}" if folder else "no preset"
            raise RecipeError(
                f'recipes: "{entry.recipe}" is {kinds}'
                f"{did_you_mean(entry.recipe, PRESETS)}. The presets are {listed(PRESETS)}."
            )
        name = entry.name or Path(entry.recipe).stem
        base = load_recipe(file or entry.recipe)
    elif isinstance(entry.recipe, dict) and entry.name:
        name, base = entry.name, load_recipe(entry.recipe)
    else:
        raise RecipeError(
            "recipes: each is a preset's name, a file, or a `recipe` written out with a `name`."
        )
    grid = shared | entry.settings
    for values in itertools.product(*grid.values()):
        content, settings = base.model_dump(mode="json"), dict(zip(grid, values, strict=True))
        for key, value in settings.items():
            _put(content, key, value, name)
        with validating(RecipeError, f"The study's {Candidate(name, settings, base).title} is not valid."):
            candidate = Candidate(name, settings, Recipe.model_validate(content))
        if any(
            isinstance(member, CheckedClassifier | CheckedRegressor)
            for _, member in members(candidate.recipe)
        ):
            raise RecipeError(
                f"The study's {candidate.title} has an imported member, which can't be trained."
            )
        yield candidate


def _put(content: Any, key: str, value: JsonValue, name: str) -> None:
    """Set a place such as `classifiers.0.trees`."""
    *way, last = (int(part) if part.isdecimal() else part for part in key.split("."))
    try:
        for part in way:
            content = content[part]
        content[last]
    except (LookupError, TypeError):
        hint = did_you_mean(str(last), content) if isinstance(content, dict) else ""
        raise RecipeError(
            f'settings: the recipe {name} has no "{key}"{hint}. A setting that only some recipes have goes '
            "into their own `settings`."
        ) from None
    content[last] = json.loads(json.dumps(value))  # A later setting may change a part of it.

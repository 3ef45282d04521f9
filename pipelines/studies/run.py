"""Runs what a study still lacks. Every task's result is kept under a hash of all that it depends on."""

import contextlib
import functools
import hashlib
import json
import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import safetensors

from nervelane.kernels.errors import MultilineError, NervelaneError
from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed, printable
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.reader import open_recording
from nervelane.pipelines.recordings.recording import Recording, reading_warnings
from nervelane.pipelines.studies import tasks
from nervelane.pipelines.studies.across import Material, leave_out
from nervelane.pipelines.studies.plan import Plan, load_plan
from nervelane.pipelines.studies.results import Study
from nervelane.pipelines.workers import Workers
from nervelane.pipelines.workers.cluster import Cluster
from nervelane.pipelines.workers.local import LocalWorkers

_OUTPUTS = ("cache", "table.csv", "people.csv", "folds.csv", "report.html")
_MOST_PROBLEMS = 20
_LOOK_AROUND_S = 5.0


def run_study(
    path: FilePath,
    output: FilePath,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Study:
    """Run the study in `path`, or the rest of it, and write its tables and report to the folder `output`.

    The tasks run in `workers` local processes, or on the Dask cluster of `scheduler`.
    """
    if workers is not None and (workers < 1 or scheduler is not None):
        raise NervelaneError("--workers is a count of local processes, from 1. A Dask cluster has its own.")
    plan, folder = load_plan(Path(path)), Path(output)
    with _held(folder) as cache:
        size = len(plan.people) * len(plan.candidates)
        crew = LocalWorkers.filling(backend, workers, size) if scheduler is None else Cluster(scheduler)
        with contextlib.closing(crew):
            study = carry_out(plan, cache, crew, backend, progress or silent)
        study.save_all(folder)
    return study


def carry_out(plan: Plan, cache: Path, crew: Workers, backend: str, progress: Progress) -> Study:
    """Have the workers do the tasks whose results the folder `cache` lacks."""
    runner, size = _Runner(plan, cache, backend, progress), len(plan.people) * len(plan.candidates)
    runner.run(crew)
    if runner.problems:
        raise MultilineError(
            f"{size - runner.complete} of the study's {size} results are missing. "
            "Mend or remove these, and run it again.\n"
            + "\n".join(map(printable, sorted(set(runner.problems))[:_MOST_PROBLEMS]))
        )
    return Study(plan, runner.scores, runner.computed, runner.read_warnings, runner.commands)


@contextlib.contextmanager
def _held(folder: Path) -> Iterator[Path]:
    """The cache in a folder that is this study's alone."""
    import filelock

    cache, mark = folder / "cache", folder / ".nervelane-study"
    try:
        if not mark.exists() and (taken := [name for name in _OUTPUTS if (folder / name).exists()]):
            raise NervelaneError(
                f"{folder} holds {listed(taken)}, which no study made. Choose another output."
            )
        folder.mkdir(parents=True, exist_ok=True)
        mark.touch()
        cache.mkdir(exist_ok=True)
        lock = filelock.FileLock(cache / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise NervelaneError(
            f"Another study is writing to {folder}. Wait for it, or choose another output."
        ) from None
    except OSError as error:
        raise NervelaneError(f"Can't write to {folder}: {error.strerror}. Choose another output.") from None
    with lock:
        for leftover in cache.glob(atomic.PARTIAL_NAMES):
            leftover.unlink()
        yield cache


class _Step(NamedTuple):
    what: str
    """For messages."""
    start: Callable[[Workers], Future[bytes]]
    file: Path
    kind: str
    then: Callable[[], object]


@dataclass
class _Runner:
    plan: Plan
    cache: Path
    backend: str
    progress: Progress
    scores: dict[tuple[int, str], list[dict[str, Any]]] = field(default_factory=dict)
    """By the candidate's number and the person."""
    commands: dict[tuple[int, str], dict[str, float | None]] = field(default_factory=dict)
    computed: dict[str, int] = field(default_factory=lambda: {"features": 0, "scores": 0, "commands": 0})
    problems: list[str] = field(default_factory=list)
    read_warnings: list[str] = field(default_factory=list)
    _ready: deque[_Step] = field(default_factory=deque)

    @property
    def complete(self) -> int:
        """How many pairs of a candidate and a person have all their results."""
        wanted = [self.plan.counts_commands(candidate.recipe) for candidate in self.plan.candidates]
        return sum(cell in self.commands or not wanted[cell[0]] for cell in self.scores)

    def run(self, crew: Workers) -> None:
        """People are read only as the workers come to need them, so few are in memory at once."""
        people, running = iter(self.plan.people), dict[Future[bytes], _Step]()
        while True:
            room = 2 * crew.width()
            while len(running) < room:
                if self._ready:
                    task = self._ready.popleft()
                    running[task.start(crew)] = task
                elif (person := next(people, None)) is not None:
                    (self._plan_across if self.plan.study.is_across else self._plan_for)(person)
                else:
                    break
            if not running:
                return
            for future in wait(running, _LOOK_AROUND_S, FIRST_COMPLETED).done:
                self._finish(running.pop(future), future)

    def _finish(self, task: _Step, future: Future[bytes]) -> None:
        try:
            content = future.result()
        except Exception as error:
            reason = str(error) if isinstance(error, NervelaneError) else f"{type(error).__name__}: {error}"
            self.problems.append(f"{task.what}: {reason}")
            return
        save(content, task.file)
        self.computed[task.kind] += 1
        task.then()

    def _material(self, person: str) -> Material | None:
        """None if it can't be read."""
        read = self.plan.study.read
        try:
            recordings = _read(self.plan.people[person], read)
            background = _read(self.plan.background.get(person, ()), read.for_background())
        except NervelaneError as error:
            self.problems.append(f"{person}: {error}")
            return None
        self.read_warnings += [f"{person}: {text}" for text in reading_warnings(recordings)]
        return Material(recordings, background)

    @functools.cached_property
    def _everyone(self) -> dict[str, tuple[Material, str]]:
        """Each person's signal and its digest, or nobody's if one can't be read."""
        found = {person: self._material(person) for person in self.plan.people}
        whole = {person: (own, _digest_of(own)) for person, own in found.items() if own}
        return whole if len(whole) == len(found) else {}

    def _plan_across(self, person: str) -> None:
        study = self.plan.study
        if study.by == "person":
            everyone = dict(self._everyone)
        else:
            everyone = {person: (own, _digest_of(own))} if (own := self._material(person)) else {}
        if not everyone:
            return
        (own, digest), rest = everyone.pop(person), list(everyone.values())
        others = Material(*([one for each, _ in rest for one in each[part]] for part in range(2)))
        shared = study.model_dump(mode="json", include={*tasks.SHARED_KEYS, "adapt"})
        source = _digest(version("nervelane"), self.backend, shared, digest, [each for _, each in rest])
        for number, candidate in enumerate(self.plan.candidates):
            file = self.cache / f"{_digest(source, candidate.recipe.model_dump(mode='json'))}.json"
            if not (take := functools.partial(self._take_both, number, person, file))():
                given = (candidate.recipe, own, others, study, self.backend)
                start = operator.methodcaller("submit", leave_out, *given)
                self._ready.append(_Step(f"{person}, {candidate.title}", start, file, "scores", take))

    def _take_both(self, number: int, person: str, file: Path) -> bool:
        found: dict[tuple[int, str], Any] = {}
        if self._take(found, number, person, file):
            self.scores[number, person] = found[number, person]["folds"]
            if self.plan.counts_commands(self.plan.candidates[number].recipe):
                self.commands[number, person] = found[number, person]["commands"]
        return bool(found)

    def _plan_for(self, person: str) -> None:
        if (material := self._material(person)) is None:
            return
        study, (recordings, background) = self.plan.study, material
        shared = study.model_dump(mode="json", include=tasks.SHARED_KEYS)
        source = _digest(version("nervelane"), self.backend, shared, *map(_fingerprint, recordings))
        lacking: dict[Recipe, list[tuple[int, Path]]] = {}
        for number, candidate in enumerate(self.plan.candidates):
            file = self.cache / f"{_digest(source, candidate.recipe.model_dump(mode='json'))}.json"
            if not self._take(self.scores, number, person, file):
                lacking.setdefault(tasks.front_end(candidate.recipe), []).append((number, file))
        for front_end, waiting in lacking.items():
            features = self.cache / f"{_digest(source, front_end.model_dump(mode='json'))}.safetensors"
            self._plan_features(person, recordings, front_end, features, waiting)
        self._plan_commands(person, recordings, background, _digest(source, *map(_fingerprint, background)))

    def _plan_commands(
        self, person: str, recordings: Sequence[Recording], background: Sequence[Recording], source: str
    ) -> None:
        for number, candidate in enumerate(self.plan.candidates):
            file = self.cache / f"{_digest(source, candidate.recipe.model_dump(mode='json'))}.json"
            take = functools.partial(self._take, self.commands, number, person, file)
            if self.plan.counts_commands(candidate.recipe) and not take():
                given = (candidate.recipe, recordings, background, self.plan.study, self.backend)
                start = operator.methodcaller("submit", tasks.count_commands, *given)
                self._ready.append(_Step(f"{person}, {candidate.title}", start, file, "commands", take))

    def _plan_features(
        self,
        person: str,
        recordings: Sequence[Recording],
        front_end: Recipe,
        features: Path,
        waiting: list[tuple[int, Path]],
    ) -> None:
        study, candidates = self.plan.study, self.plan.candidates

        def assessment(number: int, file: Path) -> _Step:
            recipe = candidates[number].recipe
            return _Step(
                f"{person}, {candidates[number].title}",
                lambda crew: crew.submit(
                    tasks.assess, recipe, features.read_bytes(), study.seed, self.backend
                ),
                file,
                "scores",
                lambda: self._take(self.scores, number, person, file),
            )

        assessments = [assessment(number, file) for number, file in waiting]
        if _is_whole(features):
            self._ready.extend(assessments)
            return
        start = operator.methodcaller("submit", tasks.extract, front_end, recordings, study, self.backend)
        then = functools.partial(self._ready.extend, assessments)
        self._ready.append(_Step(assessments[0].what, start, features, "features", then))

    def _take(self, results: dict[tuple[int, str], Any], number: int, person: str, file: Path) -> bool:
        """Whether the cache has this one of the results."""
        try:
            results[number, person] = json.loads(file.read_bytes())
        except (OSError, ValueError):
            return False
        self.progress(self.complete / len(self.plan.people) / len(self.plan.candidates), person)
        return True


def _read(paths: Sequence[Path], options: ReadOptions) -> list[Recording]:
    return [tasks.in_memory(open_recording(path, options)) for path in paths]


def _is_whole(features: Path) -> bool:
    try:
        with safetensors.safe_open(features, "numpy"):
            return True
    except (OSError, safetensors.SafetensorError):
        return False


def _fingerprint(recording: Recording) -> list[Any]:
    """It goes by what was read, so a changed header or table of events counts, and a moved file doesn't."""
    samples = recording.read(0, recording.samples)
    facts = ("channels", "rate_hz", "unit", "trials", "breaks", "class_order", "positions", "targets")
    return [
        hashlib.sha256(samples.tobytes()).hexdigest(),
        hashlib.sha256(recording.read_targets(0, recording.samples).tobytes()).hexdigest(),
        samples.dtype.str,
        *(getattr(recording, n) for n in facts),
    ]


def _digest_of(material: Material) -> str:
    """With the files' names, which the folds go by."""
    return _digest([[[each.name, *_fingerprint(each)] for each in part] for part in material])


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=float).encode()).hexdigest()[:32]

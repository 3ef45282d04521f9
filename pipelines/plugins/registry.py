"""Finds plug-ins by their entry points. One is imported only when a recipe or a model names it."""

import functools
import importlib
import inspect
import logging
from importlib.metadata import EntryPoint, entry_points

from nervelane.kernels.ops.custom import PluginError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.plugins.base import ClassifierPlugin, FeaturePlugin, Plugin, SignalPlugin
from nervelane.pipelines.stages.base import Stage

GROUP = "nervelane.stages"

log = logging.getLogger(__name__)


def built_in_names(base: type[Stage] = Stage) -> set[str]:
    """The names of Nervelane's own stages."""
    own = base.model_fields["stage"].default
    return ({own} if isinstance(own, str) else set()).union(*map(built_in_names, base.__subclasses__()))


@functools.cache
def installed() -> dict[str, list[EntryPoint]]:
    """The entry points of each name."""
    found: dict[str, list[EntryPoint]] = {}
    try:
        for point in entry_points(group=GROUP):
            found.setdefault(point.name, []).append(point)
    except (OSError, TypeError, ValueError) as error:
        log.error("No plug-in can be found, since a package's entry_points.txt is malformed: %s", error)
    for name in built_in_names().intersection(found):
        log.error("%s", _name_taken(name, found[name][0]))
    return found


def find(name: str) -> type[Plugin] | None:
    """The plug-in's class, or None if none has this name. Raises `PluginError` if it can't be used."""
    if name not in installed():  # It may have been installed since this process looked.
        installed.cache_clear()
        importlib.invalidate_caches()
    if not (points := installed().get(name)):
        return None
    if name in built_in_names():
        raise PluginError(_name_taken(name, points[0]))
    if len({point.value for point in points}) > 1:
        raise PluginError(
            f'The packages {listed(map(_package, points))} each offer a stage "{name}". Remove one.'
        )
    whose = f'The plug-in "{name}" of {_package(points[0])}'
    try:
        kind = points[0].load()
    except (Exception, SystemExit) as error:
        raise PluginError(f"{whose} fails to import: {error!r}. Mend it, or install it again.") from error
    if not inspect.isclass(kind) or not issubclass(kind, SignalPlugin | FeaturePlugin | ClassifierPlugin):
        raise PluginError(f"{whose} must be a subclass of SignalPlugin, FeaturePlugin or ClassifierPlugin.")
    if inspect.isabstract(kind):
        raise PluginError(f"{whose} must define {listed(sorted(kind.__abstractmethods__))}.")
    if taken := {"stage", "weight"}.intersection(kind.model_fields):
        raise PluginError(
            f"{whose} has the setting {listed(sorted(taken))}, which recipes reserve. Rename it."
        )
    return kind


def check_installed() -> str:
    """Import every plug-in, and list them. Raises `PluginError` with all that is wrong."""
    problems = []
    for name in installed():
        try:
            find(name)
        except PluginError as error:
            problems.append(str(error))
    if problems:
        raise PluginError(" ".join(problems))
    return listed(installed()) or "None is installed."


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _name_taken(name: str, point: EntryPoint) -> str:
    return (
        f'The plug-in "{name}" of {_package(point)} is ignored, because a built-in stage has that name. '
        f'Rename its entry point, as in "mylab.{name}".'
    )

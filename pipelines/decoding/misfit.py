"""Whether the electrodes still sit and work as they did in training, and if not, what has likely happened.

No single window can tell, since a turned band makes one gesture look like another, and a loud rest like a
weak gesture. So evidence is gathered from looks, each the mean signature of half a second. Sizes are in log
power, where three times the amplitude is 2.2.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.reasons import Misfit
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.stages.signatures import Gaussians, Rows, powers_of

LOOK_S = 0.5

_STEADY_LOOKS, _NOISY_LOOKS, _RECENT_LOOKS = 3, 6, 12
_STEADY = 0.7
_LOUD, _LONG_LOUD, _LEAST_LOUD, _EVEN, _REST_LIKE = 2.05, 1.7, 1.1, 1.5, 0.13
_FAINT = 1.5
_NOISY, _BESIDE_NOISE, _AT_REST = 2.5, 0.6, 1.0
_DEAFNESS, _HEARD, _UNHEARD, _MARGIN = 8.0, 2.0, 0.5, 1.0
_LIKE_REST, _LIKE_A_GESTURE = 1.0, 3.0
_LAGGED_NOISE, _UNLIKE_MUSCLES = 0.02, 0.15
_MENDED_LOOKS = 3
_HELD = 0.55
_NEW_DAY = 0.08
_FITS, _FITS_WELL, _CLEARLY = 1.5, 1.0, 2.2
_KEPT_LOOKS, _LEAST_LOOKS, _FITTING_SHARE, _TELLING_SHARE = 30, 6, 0.6, 0.5
_MOST_STRANGE, _LOOKS_IF_STRANGE = 0.35, 15
_RING_CHANNELS = range(4, 17)

_RECALIBRATE = "or recalibrate, which takes half a minute."


class Evidence(BaseModel):
    """What the looks so far have shown."""

    cause: Misfit | None = None
    words: str = ""
    """The cause and its remedy."""
    recent: list[list[float]] = []
    """The latest looks."""
    deaf: dict[int, float] = {}
    """For a channel, how much it has missed of what its neighbours heard, since it last heard anything."""
    noise: dict[int, float] = {}
    """The power of each channel that is blamed for its noise."""
    level: float = 0.0
    """Of the signal that was taken for rest at another gain."""
    gestures: list[dict[int, tuple[int, bool]]] = []
    """For each latest look at a held gesture, the wirings under which it fits. Each has the class, and
    whether it fits clearly better than as trained."""
    mended: int = 0
    """How many looks in a row spoke against the cause."""
    sign: str = ""
    """Which test found the cause. The same one must clear it."""


class Wiring(NamedTuple):
    """What channel c heard in training, channel `now[c]` hears now."""

    now: Sequence[int]
    cause: Misfit | None = None
    words: str = ""


class Examiner:
    """What one model expects. It keeps nothing from one look to the next."""

    @staticmethod
    @functools.lru_cache(8)
    def of(model: Model) -> "Examiner":
        """A pipeline asks for it at each change of its policy."""
        return Examiner(model)

    def __init__(self, model: Model) -> None:
        gate, rest = model.gate, model.rest_number
        self._names = [model.channels[channel] for channel in gate["pairs"][:, 0]]
        self._count = count = len(self._names)
        self._knows_rest, self._calm = rest is not None, float(gate["calm"][0])
        self._rest = gate["quiet"] if rest is None else gate["means"][rest]
        self._rest_powers, self._quiet = powers_of(self._rest), powers_of(gate["quiet"])
        self._quietest, self._means = gate["quietest"], gate["means"]
        self._whiteners = Gaussians(gate["means"], gate["covariances"]).whiteners()
        self._floor = (self._rest[0] + gate["quiet"][0]) / 2
        self._is_gesture = np.arange(len(self._means)) != rest
        means, covariances = (
            np.delete(gate[name], [] if rest is None else rest, 0) for name in ("means", "covariances")
        )
        self._shapes, self._weakest = means[:, 1 : 1 + count], means[:, 0].min()
        # A muscle's signal has another spectrum than noise, which shows in how each sample follows the last.
        strongest = powers_of(means).argmax(axis=0)
        self._muscles_lagged = means[:, -count:][strongest, np.arange(count)]
        self._precisions = np.linalg.inv(covariances[:, :count, :count] + _NEW_DAY * np.eye(count))
        self._is_ring = count == len(model.channels) and count in _RING_CHANNELS
        self._wirings = _wirings(self._names) if self._is_ring and len(means) > 1 else []
        self._orders = np.array([wiring.now for wiring in self._wirings], np.int64)
        # The least that each channel has beside the weaker of its neighbours, in any gesture.
        self._least_beside = (self._shapes - _weaker_neighbour(self._shapes)).min(axis=0)

    def look(self, evidence: Evidence, rows: Rows) -> None:
        """Add a look at these signatures to the evidence, and find or clear its cause."""
        look = rows.mean(axis=0)
        evidence.recent = [*evidence.recent[1 - _RECENT_LOOKS :], look.tolist()]
        powers = powers_of(look)
        if self._knows_rest:
            self._gain(evidence, powers)
            self._noise(evidence, powers)
        if look[0] > self._calm and self._knows_rest and self._is_ring:
            self._hearing(evidence, powers)
        if self._wirings and self._is_held_gesture(evidence, rows):
            self._wiring(evidence, look[1 : 1 + self._count])

    def _distances(self, look: Rows) -> Rows:
        return np.asarray((((look - self._means)[:, None, 1:] @ self._whiteners) ** 2).mean(axis=(1, 2)))

    def _is_no_gesture(self, look: Rows) -> bool:
        return bool(self._distances(look)[self._is_gesture].min() > _LIKE_A_GESTURE)

    def _is_held_gesture(self, evidence: Evidence, rows: Rows) -> bool:
        """Strong, steady, unlike rest, and risen out of rest a few seconds ago."""
        look, levels = rows.mean(axis=0), [each[0] for each in evidence.recent]
        return bool(
            look[0] > (self._calm + self._weakest) / 2
            and rows[:, 0].std() < _HELD
            and (min(levels) < self._calm or len(levels) < _RECENT_LOOKS or evidence.sign)
            and np.all(self._distances(look)[~self._is_gesture] > _LIKE_REST)
        )

    def _gain(self, evidence: Evidence, powers: Rows) -> None:
        """Another gain shows as a steady signal that is like rest, but of the wrong size on all channels."""
        is_usual = np.all((powers < self._rest_powers + _AT_REST) & (powers > self._quietest - _AT_REST))
        if evidence.sign == "gain":
            # What was far louder than this can't have been rest.
            _weigh(evidence, is_against=bool(is_usual or powers.mean() < evidence.level - _FAINT))
        if is_usual or evidence.sign or len(evidence.recent) < _STEADY_LOOKS:
            return
        recent = np.array(evidence.recent)
        latest = recent[-_STEADY_LOOKS:]
        if np.ptp(powers_of(latest), axis=0).mean() > _STEADY:
            return
        look = latest.mean(axis=0)
        excess = powers_of(look) - self._rest_powers
        has_lasted = len(recent) == _RECENT_LOOKS and recent[:, 0].min() - self._floor > _LONG_LOUD
        is_even = excess.min() > _LEAST_LOUD and np.ptp(excess) < _EVEN
        unlike_rest = np.abs(look - self._rest)[1 + self._count :].reshape(2, -1).mean(axis=1)
        unlike_muscles = np.abs(look[-self._count :] - self._muscles_lagged).mean()
        is_rest_like = unlike_rest.mean() < _REST_LIKE and unlike_rest[1] < unlike_muscles + _LAGGED_NOISE
        # Activity wavers between rest and loud, where another gain goes from the one straight to the other.
        between = (recent[:, 0] > self._floor + _AT_REST) & (recent[:, 0] < look[0] - _STEADY)
        is_loud = (excess.mean() > _LOUD or has_lasted) and is_even and is_rest_like and between.sum() < 2
        if is_loud:  # A gesture may be that even too, but is then nearer to its own class.
            is_loud = not self._is_gesture[self._distances(look).argmin()]
        if is_loud or np.all(powers_of(latest) < self._quietest - _FAINT):
            words = (
                f"At rest, the signal is {np.exp(excess.mean() / 2):.2g} times as large as in training. "
                f"Set the amplifier's gain and the stream's unit as they were, {_RECALIBRATE}"
            )
            _blame(evidence, "gain", "gain", words)
            evidence.level = float(look[0])

    def _noise(self, evidence: Evidence, powers: Rows) -> None:
        """A poor contact is steadily loud. A muscle sounds otherwise, and reaches the channels beside it."""
        if evidence.sign == "noise":
            is_quiet = all(powers[own] < power - _AT_REST for own, power in evidence.noise.items())
            _weigh(evidence, is_against=is_quiet)
        noisy = powers - self._rest_powers > _NOISY
        if evidence.sign or not 0 < noisy.mean() <= 0.5 or len(evidence.recent) < _NOISY_LOOKS:
            return
        latest = np.array(evidence.recent[-_NOISY_LOOKS:])
        each, look = powers_of(latest), latest.mean(axis=0)
        excess, beside = powers_of(look) - self._quiet, ~noisy & (np.roll(noisy, 1) | np.roll(noisy, -1))
        is_alone = excess[beside].max() < _BESIDE_NOISE and excess[~noisy].mean() < _AT_REST
        is_steady = np.ptp(each[:, noisy], axis=0).max() < _AT_REST
        is_strange = np.abs(look[-self._count :] - self._muscles_lagged)[noisy].mean() > _UNLIKE_MUSCLES
        if is_alone and is_steady and is_strange and self._is_no_gesture(look):
            evidence.noise = {own: float(each[:, own].min()) for own in np.flatnonzero(noisy).tolist()}
            _blame(
                evidence, "noise", *self._contact([*evidence.noise], "is noisy while the others are at rest")
            )

    def _hearing(self, evidence: Evidence, powers: Rows) -> None:
        """An electrode off the skin stays quiet while those on both sides of it hear a gesture."""
        rise = powers - self._quiet
        missed = _weaker_neighbour(rise) - _HEARD
        is_deaf = (rise < _UNHEARD) & (powers - _weaker_neighbour(powers) < self._least_beside - _MARGIN)
        for channel in [own for own in evidence.deaf if rise[own] > _HEARD]:
            del evidence.deaf[channel]
        for channel in np.flatnonzero((missed > 0) & is_deaf).tolist():
            evidence.deaf[channel] = evidence.deaf.get(channel, 0) + min(float(missed[channel]), _HEARD)
        if deaf := sorted(channel for channel, total in evidence.deaf.items() if total >= _DEAFNESS):
            _blame(
                evidence, "hearing", *self._contact(deaf, "stays quiet while its neighbours hear gestures")
            )
        elif evidence.sign == "hearing":
            _clear(evidence)

    def _contact(self, channels: list[int], symptom: str) -> tuple[Misfit, str]:
        names = listed(self._names[channel] for channel in channels)
        if len(channels) == 1:
            return "lifted", f"{names} {symptom}, so its electrode seems lifted. Press it back onto the skin."
        return "loose", f"Each of {names} {symptom}, so the band seems loose. Tighten it."

    def _wiring(self, evidence: Evidence, shape: Rows) -> None:
        """Held gestures fit the taught ones again once the channels are put in another order."""
        apart = shape[self._orders] - self._shapes[:, None]
        costs = np.einsum("cwk,cwk->cw", apart @ self._precisions, apart) / self._count
        best, classes = costs.min(axis=0), costs.argmin(axis=0)
        fitting = np.flatnonzero(best < _FITS).tolist()
        is_clear = (best < _FITS_WELL) & (best[0] > np.maximum(_CLEARLY * best, _FITS))
        fits = {n: (int(classes[n]), bool(is_clear[n])) for n in fitting}
        evidence.gestures = [*evidence.gestures[1 - _KEPT_LOOKS :], fits]
        if evidence.sign.startswith("wiring"):
            blamed = int(evidence.sign.removeprefix("wiring "))
            if 0 in fitting and blamed not in fitting:
                _weigh(evidence, is_against=True)
            elif blamed in fitting and 0 not in fitting:
                _weigh(evidence, is_against=False)
        if (
            fitting
            and 0 not in fitting
            and (found := self._likeliest(evidence.gestures, fitting)) is not None
        ):
            _, cause, words = self._wirings[found]
            assert cause is not None
            _blame(evidence, f"wiring {found}", cause, words)

    def _likeliest(self, gestures: list[dict[int, tuple[int, bool]]], among: list[int]) -> int | None:
        """The wiring that explains most of the latest looks, over any number of them that is enough.

        It takes more after many that fit neither way, since everyday activity fits some wiring by chance.
        """
        strange = {n: np.mean([0 not in look and n not in look for look in gestures]) for n in among}
        for count in range(len(gestures), _LEAST_LOOKS - 1, -_LEAST_LOOKS // 2):
            looks, supports = gestures[-count:], {}
            for number in (n for n in among if count >= _LOOKS_IF_STRANGE or strange[n] < _MOST_STRANGE):
                own = [look[number] for look in looks if number in look]
                telling = [label for label, is_clear in own if is_clear]
                is_likely = len(own) >= _FITTING_SHARE * count and len(telling) >= _TELLING_SHARE * count
                if is_likely and len(telling) >= _LEAST_LOOKS and _repeated(telling) >= 2:
                    supports[number] = len(own) + len(telling)
            if supports:
                return max(supports, key=supports.__getitem__)
        return None


def _repeated(labels: list[int]) -> int:
    return sum(labels.count(label) > 1 for label in set(labels))


def _blame(evidence: Evidence, sign: str, cause: Misfit, words: str) -> None:
    if evidence.sign.split(" ")[0] in ("", sign.split(" ")[0]):
        evidence.sign, evidence.cause, evidence.words, evidence.mended = sign, cause, words, 0


def _weigh(evidence: Evidence, *, is_against: bool) -> None:
    evidence.mended = evidence.mended + 1 if is_against else 0
    if evidence.mended >= _MENDED_LOOKS:
        _clear(evidence)


def _clear(evidence: Evidence) -> None:
    evidence.sign, evidence.cause, evidence.words, evidence.mended = "", None, "", 0
    evidence.gestures, evidence.deaf, evidence.noise = [], {}, {}


def _weaker_neighbour(values: Rows) -> Rows:
    return np.asarray(np.minimum(np.roll(values, 1, axis=-1), np.roll(values, -1, axis=-1)))


def _wirings(names: Sequence[str]) -> list[Wiring]:
    """The first is that of training. A turn by one place is within what a new day brings, so it is none."""
    count = len(names)
    ring, found = np.arange(count), [Wiring(range(count))]
    for places in range(2, count - 1):
        words = f"The band seems turned by {min(places, count - places)} places. Turn it back, {_RECALIBRATE}"
        found.append(Wiring(((ring + places) % count).tolist(), "turned", words))
    words = f"The band seems to be on the other way round. Put it on as in training, {_RECALIBRATE}"
    found += [Wiring(((places - ring) % count).tolist(), "reversed", words) for places in range(count)]
    for one, other in itertools.combinations(range(count), 2):
        now = np.select([ring == one, ring == other], [other, one], ring).tolist()
        words = f"The leads of {names[one]} and {names[other]} seem swapped. Swap them back, {_RECALIBRATE}"
        found.append(Wiring(now, "swapped", words))
    return found

"""One rule of the policy alone, with made-up windows and no graph."""

from types import SimpleNamespace

from nervelane.pipelines import Policy
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.decoder import Window
from tests.support.models import recipe


def decoder(**changes):
    """Windows of 200 samples every 50 at 1 kHz, which are warm after 300."""
    model = SimpleNamespace(classes=("rest", "a", "b", "c"), rest="rest", gate={}, rate_hz=1000)
    model.layout = SimpleNamespace(is_brief=False, has_beats=False)
    model.recipe = recipe()
    plain = {"model": model, "window": 200, "hop": 50, "hop_ms": 50, "settle": 100, "delay": 0}
    plain |= {"is_locked": False, "has_events": False, "repairer": None, "quality": SimpleNamespace(span=100)}
    return SimpleNamespace(**plain | changes)


def window(prediction="a", confidence=1.0, sample=999, **changes):
    found = Window(
        Decision("active", "rest", sample, prediction, confidence),
        sample,
        sample + 1,
        prediction,
        True,
        (),
        (),
        (),
    )
    for name, value in changes.items():
        setattr(found, name, value)
    return found


def prepared(kind, on=None, **policy):
    rule = kind()
    assert rule.prepare(Policy(**policy), on or decoder())
    return rule


def outcomes(rule, windows):
    """For each window, the rule's reason against it, or else the class that it leaves."""
    return [rule.judge(each) or each.candidate for each in windows]

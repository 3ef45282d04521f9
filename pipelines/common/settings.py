"""The base of every settings class, and readable messages for its errors."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from nervelane.kernels.errors import NervelaneError

MOST_ERRORS = 5
_MOST_KEYS = 200
_LONGEST_WORD = 64
_LONGEST_MESSAGE = 1000
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

Text = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
"""The name of a channel, a class or a stream."""


class Settings(BaseModel):
    """Frozen, with unknown keys and non-finite numbers refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, given: Any) -> Any:
        """An error for each of thousands would hold up whatever shares the thread."""
        if isinstance(given, dict) and len(given) > _MOST_KEYS:
            raise ValueError(f"there are {len(given):,} keys, which is far more than there are settings")
        return given


def explain(errors: Sequence[Mapping[str, Any]], more: int = 0) -> str:
    """The first few of pydantic's `errors()` as sentences that name each setting. `more` were left out."""
    sentences, shown = [], errors[:MOST_ERRORS]
    missing = [str(error["loc"][-1]) for error in shown if error["type"] == "missing" and error["loc"]]
    for error in shown:
        message = error["msg"].removeprefix("Value error, ").rstrip(".")[:_LONGEST_MESSAGE]
        if error["type"] == "extra_forbidden":
            name = str(error["loc"][-1])
            hint = did_you_mean(name, missing) or did_you_mean(name, _setting_names())
            message = f"there is no such setting{hint}"
        place = ".".join(str(part)[:_LONGEST_WORD] for part in error["loc"])
        sentences.append(f"{place}: {message}." if place else f"{message}.")
    more += len(errors) - len(shown)
    return " ".join(sentences) + (f" There are {more} more errors." if more else "")


@contextlib.contextmanager
def validating(failure: type[Exception] = NervelaneError, lead: str = "") -> Iterator[None]:
    """Raise `failure` in place of pydantic's error, with `lead` as its first sentence."""
    try:
        yield
    except ValidationError as error:
        errors = error.errors(include_url=False, include_context=False, include_input=False)
        raise failure(f"{lead} {explain(errors)}".lstrip()) from None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing."""
    others = [choice for choice in choices if choice != word]
    close = difflib.get_close_matches(word[:_LONGEST_WORD], others)
    # Letters that have changed places are the commonest slip, and the first measure is hard on them.
    close.sort(key=lambda choice: -difflib.SequenceMatcher(None, choice, word[:_LONGEST_WORD]).quick_ratio())
    return f' (did you mean "{close[0]}"?)' if close else ""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def printable(text: str, keep: str = "") -> str:
    """With each control character but those in `keep` as an escape, so that none steers a terminal."""
    return _CONTROLS.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def _setting_names(base: type[Settings] = Settings) -> set[str]:
    inputs = (child for child in base.__subclasses__() if child.model_config["extra"] == "forbid")
    return set(base.model_fields).union(*map(_setting_names, inputs))


def skip_descriptions() -> None:
    """For a process that shows no schema. Reading the settings' source would add 0.4 s to its start."""
    Settings.model_config["use_attribute_docstrings"] = False

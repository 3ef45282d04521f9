"""The base of every settings class, and readable messages for its errors."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

_MOST_ERRORS = 5

Text = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
"""The name of a channel, a class or a stream."""


class Settings(BaseModel):
    """Frozen, with unknown keys and non-finite numbers refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's `errors()` as sentences that name each setting."""
    sentences, errors = [], list(errors)
    missing = [str(error["loc"][-1]) for error in errors if error["type"] == "missing" and error["loc"]]
    for error in errors:
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        if error["type"] == "extra_forbidden":
            name = str(error["loc"][-1])
            hint = did_you_mean(name, missing) or did_you_mean(name, _setting_names())
            message = f"there is no such setting{hint}"
        place = ".".join(str(part) for part in error["loc"])
        sentences.append(f"{place}: {message}." if place else f"{message}.")
    more = len(sentences) - _MOST_ERRORS
    return " ".join(sentences[:_MOST_ERRORS]) + (f" There are {more} more errors." if more > 0 else "")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing."""
    close = difflib.get_close_matches(word, [choice for choice in choices if choice != word], n=1)
    return f' (did you mean "{close[0]}"?)' if close else ""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _setting_names(base: type[Settings] = Settings) -> set[str]:
    return set(base.model_fields).union(*(_setting_names(child) for child in base.__subclasses__()))

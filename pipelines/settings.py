"""The base of every settings class, and readable messages for its errors."""

import ast
import contextlib
import difflib
import functools
import inspect
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, StringConstraints, ValidationError
from pydantic_core import CoreSchema

from nervelane.kernels.errors import NervelaneError

_MOST_ERRORS = 5

Text = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
"""The name of a channel, a class or a stream."""


class Settings(BaseModel):
    """Frozen, with unknown keys and non-finite numbers refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        # pydantic's `use_attribute_docstrings` would read each class's source at every start of any process.
        described = handler(schema)
        for name, field in handler.resolve_ref_schema(described).get("properties", {}).items():
            owner = next((base for base in cls.__mro__ if name in inspect.get_annotations(base)), cls)
            if text := _attribute_docstrings(owner.__module__).get((owner.__name__, name)):
                field.setdefault("description", text)
        return described


@functools.cache
def _attribute_docstrings(module: str) -> dict[tuple[str, str], str]:
    """By the names of the class and the attribute."""
    try:
        statements = ast.parse(inspect.getsource(sys.modules[module])).body
    except (KeyError, OSError, TypeError):
        return {}
    found = {}
    for kind in (each for each in statements if isinstance(each, ast.ClassDef)):
        for pair in itertools.pairwise(kind.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[kind.name, name] = inspect.cleandoc(text)
    return found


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


@contextlib.contextmanager
def validating(failure: type[Exception] = NervelaneError, lead: str = "") -> Iterator[None]:
    """Raise `failure` in place of pydantic's error, with `lead` as its first sentence."""
    try:
        yield
    except ValidationError as error:
        raise failure(f"{lead} {explain(error.errors())}".lstrip()) from None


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

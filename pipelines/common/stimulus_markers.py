"""What the markers of a program that shows stimuli mean. docs/selections.md lists them."""

from typing import Literal, NamedTuple

MOST_SYMBOLS = 1024
_LONGEST_SYMBOL = 64


class Told(NamedTuple):
    """One marker."""

    word: Literal["trial", "flash", "spoil", "end"]
    rest: str
    """Of a `trial`, the choice that was asked for, if any. Of a `flash`, its symbols."""

    @property
    def symbols(self) -> list[str]:
        """Each once."""
        found = dict.fromkeys(each for each in self.rest.split() if len(each) <= _LONGEST_SYMBOL)
        return list(found)[:MOST_SYMBOLS]


def told(text: str) -> Told | None:
    """None for any other text."""
    word, *others = text.split(None, 1) or [""]
    rest = "".join(others).strip()
    match word.lower():
        case "trial":
            return Told("trial", rest)
        case "flash" if rest:
            return Told("flash", rest)
        case "spoil":
            return Told("spoil", rest)
        case "end":
            return Told("end", rest)
    return None

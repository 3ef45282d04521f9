"""For the API reference: a class whose docstring says "Public:" shows only the members that it names."""

import re

import griffe


class PublicMembers(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        _, says_so, listed = (cls.docstring.value if cls.docstring else "").partition("Public:")
        if says_so and "Settings" not in map(str, cls.bases):  # Every setting is public.
            named = re.findall(r"`(\w+)`", listed.replace("the constructor", "`__init__`"))
            cls.members = {name: member for name, member in cls.members.items() if name in named}
            cls.labels.discard("dataclass")
            cls.decorators.clear()  # Or griffe would make up a constructor from the fields that are left.

"""The Python interface. The names in `__all__` are public, and of the submodules only `estimators`.

They are imported on first use, so that a process that needs one submodule doesn't wait for all of them.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nervelane.pipelines.public import *  # noqa: F403
else:

    def __getattr__(name):
        # `from nervelane.pipelines import common` asks here before it looks for the submodule.
        if name == "__all__" or (name[:1].isalpha() and not importlib.util.find_spec(f"{__name__}.{name}")):
            public = importlib.import_module(f"{__name__}.public")
            globals().update({each: getattr(public, each) for each in ("__all__", *public.__all__)})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return __getattr__("__all__")

"""What kind of file some bytes are, from a look at their start. Nothing is parsed or unpacked."""

import re
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["safetensors", "zip", "xgboost", "lightgbm", "onnx", "pickle"]

PICKLE_REFUSAL = (
    "This looks like a pickle or a joblib file, which can run code and is never loaded. If you trust it, "
    "load it in your own Python. Then export a network as ONNX, or write an XGBoost or LightGBM model with "
    "save_model(), for `nervelane import-model`. Or pass a scikit-learn estimator to "
    "nervelane.pipelines.import_model()."
)

_STARTS: dict[Kind, bytes] = {
    "safetensors": rb'.{4}\0{4}\{\s*"',
    "zip": rb"PK\x03\x04",
    "xgboost": rb'\{[iUIlL]|(\xef\xbb\xbf)?\s*\{\s*"(learner|version)"\s*:\s*[\[{]',
    "lightgbm": rb"(\xef\xbb\xbf)?tree\r?\n",
    "onnx": rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]",  # Its version, and the tag of the next field.
    # Protocols 2 to 5, protocols 0 and 1, and joblib's zlib, gzip, bzip2, xz, lzma and lz4.
    "pickle": rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|\([dl]p\d|[\]}]q\0"
    rb'|x[\x01^\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\0\0|\x04"M\x18',
}


def kind_of(content: bytes) -> Kind | None:
    """The first 256 bytes are enough."""
    return next((kind for kind, start in _STARTS.items() if re.match(start, content[:256], re.DOTALL)), None)

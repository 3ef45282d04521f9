"""The largest inputs that are accepted. Each is above real use, and docs/security.md lists them."""

MOST_CHANNELS = 4096
MOST_RATE_HZ = 200_000.0
MOST_WINDOW_MS = 30_000.0
MOST_WINDOW_VALUES = 1 << 24
"""Samples in a window times channels."""
MOST_RING_VALUES = 1 << 27
"""That, times the signal stages of a recipe."""
MOST_STAGES = 16
"""In any one list of a recipe."""
MOST_FEATURES = 1 << 18
MOST_CLASSES = 256
MOST_MODEL_BYTES = 256 << 20
MOST_EXPANSION = 32
"""How many times its size a compressed file may expand to, beside `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 64 << 20
MOST_YAML_VALUES = 100_000
"""With each alias counted as all that it stands for."""

"""Live recordings that can be replayed exactly. docs/formats.md describes the file.

A pipeline's decisions depend on its state at the start, its samples, and the calls made to it between them.
The recorder keeps all three, and a replay makes the same calls at the same samples.
"""

FORMAT_VERSION = 2
JOURNAL, BLOBS, DECISIONS = "nervelane.journal", "nervelane.blobs", "nervelane.decisions"
"""The types of the streams that are neither signal nor markers."""

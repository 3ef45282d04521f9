"""Lab Streaming Layer: finding streams, reading them, and playing recordings as streams."""

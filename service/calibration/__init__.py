"""Calibration: cues for the wearer, and a recording that knows what each stretch of signal was."""

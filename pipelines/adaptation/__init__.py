"""Recalibration: what a model remembers, how far the signal has drifted from that, and a new fit."""

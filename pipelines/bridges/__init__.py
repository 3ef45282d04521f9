"""Boards that have no LSL program of their own, published as streams."""

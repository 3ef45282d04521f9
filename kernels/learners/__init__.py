"""Fitting, made of operations."""

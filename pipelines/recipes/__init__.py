"""Recipes, and the presets that ship with the package."""

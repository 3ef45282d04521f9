"""Scores of models and recipes, from the decisions of the live path."""

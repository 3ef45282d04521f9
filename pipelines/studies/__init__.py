"""Recipes × settings × people × folds, from one file to one table."""

"""What every other folder needs: errors, limits, settings, progress and files that are written whole."""

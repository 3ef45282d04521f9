"""What every other folder needs: the settings, the refusals and the log."""

"""What every other folder needs: the settings, the replies, the refusals and the log."""

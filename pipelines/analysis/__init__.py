"""Questions about recordings: which electrodes, which states, which groups of channels, which rules."""

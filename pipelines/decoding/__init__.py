"""From samples to decisions. Nothing here knows of clocks, threads or LSL."""

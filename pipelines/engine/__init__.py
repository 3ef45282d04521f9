"""The engine: a process that runs pipelines on LSL streams, one thread for each."""

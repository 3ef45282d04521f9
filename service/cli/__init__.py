"""The command line. Modules here import heavy libraries inside commands, so that `--help` is quick."""

"""The whole job in one command, with the parts that a user would run."""

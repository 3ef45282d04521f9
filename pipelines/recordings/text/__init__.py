"""Tables in text files, however they were saved."""

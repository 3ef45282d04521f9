"""Recordings: files of any supported format behind one class."""

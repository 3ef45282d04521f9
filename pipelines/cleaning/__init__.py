"""Artifact removal at work: on a whole recording, and refitted beside a live pipeline."""

"""Simulated amplifiers with a known truth, for the demo and for tests. Their signals come from no person."""

"""Answers from one snapshot: counts, samples, rows and breakdowns."""

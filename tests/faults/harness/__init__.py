"""Runs work on real servers while faults strike, and judges every answer against a model."""

"""Carries out an `ImportPlan` in one transaction, and accounts for every row."""

"""Saved audiences, and the builder that edits them."""

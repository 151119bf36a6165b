"""Finding more people like those of an audience."""

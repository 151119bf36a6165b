"""Writing people to files: spreadsheets, data formats and ad platforms."""

"""Guessing at text: encodings, separators, headers, headings, numbers, dates and kinds."""

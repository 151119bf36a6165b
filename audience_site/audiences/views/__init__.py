"""The builder, and the pages of saved audiences."""

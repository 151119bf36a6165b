"""A reader for each format. Each gives a `Table`: named columns, a batch of rows at a time."""

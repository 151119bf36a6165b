"""Data that arrives by itself: from a database, a folder, a bucket or the tracking API."""

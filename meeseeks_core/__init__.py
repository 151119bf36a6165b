"""Exact counts and random samples over profiles on Redis shards."""

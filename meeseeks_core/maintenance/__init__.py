"""Looking after a store: its shards, its integrity, its backups, and erasing a person."""

"""All-or-nothing changes: profiles, lists, the spec, and the rewriting that keeps parts few and clean."""

"""The stored structures that field kinds are made of. Each module writes one and reads it back."""

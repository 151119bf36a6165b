"""Bytes on Redis: servers, the roster, immutable bundles, the manifest, leases and collection."""

"""Fetches what is new in a database, a folder or a bucket, as files that an import can read."""

from meeseeks_core.errors import BadInput
from meeseeks_core.sources.fetching.databases import DATABASES
from meeseeks_core.sources.fetching.folders import FOLDERS, NewFiles
from meeseeks_core.sources.fetching.origin import Address, Origin
from meeseeks_core.sources.fetching.queries import NewRows


def open_origin(url: str, query: str = "", cursor: str = "") -> Origin:
    """Checks what it is given, and connects to nothing."""
    address = Address.of(url)
    if address.scheme in DATABASES:
        return NewRows(address, query, cursor)
    if address.scheme not in FOLDERS:
        raise BadInput("The address must start with postgresql://, mysql://, sqlite:///, file:// or s3://.")
    if query or cursor:
        raise BadInput("Files take no query or cursor. Put a pattern in the address, such as orders-*.csv.")
    return NewFiles(address)

"""Countries as people write them, and their two-letter codes."""

from functools import cache

import polars as pl

from meeseeks_core.common.folding import fold

NAMES = ("alpha_2", "alpha_3", "name", "official_name", "common_name")
EVERYDAY_NAMES = {
    "GB": ("uk", "great britain", "england", "scotland", "wales", "northern ireland"),
    "IE": ("eire", "éire"),
    "NL": ("holland", "the netherlands"),
    "RU": ("russia",),
    "TR": ("turkey",),
    "US": ("u.s.", "u.s.a."),
}


def country_code(name: str) -> str | None:
    """
    >>> country_code("Norway"), country_code("uk"), country_code("Atlantis")
    ('NO', 'GB', None)
    """
    return _codes().get(fold(name))


def country_codes(names: pl.Series) -> pl.Series:
    codes = {name: country_code(name) for name in names.drop_nulls().unique()}
    return names.replace_strict(codes, default=None, return_dtype=pl.String)


@cache
def _codes() -> dict[str, str]:
    import pycountry  # slow to import, and most processes never need it

    official = {
        fold(getattr(each, key, each.name)): each.alpha_2 for each in pycountry.countries for key in NAMES
    }
    return official | {name: code for code, names in EVERYDAY_NAMES.items() for name in names}

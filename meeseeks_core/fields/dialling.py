"""Every way to read the phone numbers on a list, worked out for all of them at once.

A reading is the key that a phone field would have stored. Many are not possible numbers, and match nobody.
"""

import re
from functools import cache

import polars as pl

from meeseeks_core.common.folding import visible
from meeseeks_core.fields.countries import country_code

_LABEL = r"^[\p{L} .]+:"  # as in "tel:" and "Mobile:"
_EXTENSION = r"(?i)(;?ext\.?=?|x|#)\s*\d+$"
_digits = pl.col("digits")


def numbers_in(entries: pl.Series) -> pl.DataFrame:
    """Of each entry that looks like a phone number: its `row`, its `digits`, and whether a `plus` leads."""
    table = visible(entries).to_frame("text").with_row_index("row")
    text = pl.col("text").str.normalize("NFKC").str.replace(_LABEL, "").str.replace(_EXTENSION, "")
    return (
        table.filter(~pl.col("text").str.contains("@", literal=True))
        .with_columns(text=text.str.replace_all(r"[\s\p{Pd}−().'/\[\]]", ""))
        .filter(pl.col("text").str.contains(r"^\+?[0-9]{4,20}$"))
        .select("row", digits=pl.col("text").str.strip_prefix("+"), plus=pl.col("text").str.starts_with("+"))
    )


def as_written(numbers: pl.DataFrame) -> pl.DataFrame:
    return numbers.select("row", key="?" + pl.when("plus").then("+" + _digits).otherwise(_digits))


def abroad(numbers: pl.DataFrame) -> pl.DataFrame:
    """The `row` and `key` of each reading that holds in any country."""
    readings = [as_written(numbers)]
    whole = numbers.with_columns(_digits.str.replace(r"^(00|011)", ""))
    coded = whole.with_columns(code=_digits.str.extract(f"^({'|'.join(_main_countries())})")).drop_nulls()
    for (code,), some in coded.group_by("code"):
        country, rest = _main_countries()[code], _digits.str.slice(len(code))
        readings.append(_dialled_in(some.with_columns(rest), country))
        # How the number is stored for someone who has no country to read it in.
        prefixes = dict.fromkeys(["", _trunk_prefix(country), code, f"00{code}"])
        readings += [some.select("row", key=f"?{prefix}" + rest) for prefix in prefixes]
    return pl.concat(readings)


def at_home(numbers: pl.DataFrame, country: str) -> pl.DataFrame:
    """The same for the numbers with no plus, as they are dialled in this country."""
    import phonenumbers

    national = numbers.filter(~pl.col("plus"))
    metadata = phonenumbers.PhoneMetadata.metadata_for_region(country)
    assert metadata
    leaving = f"^(?:{metadata.international_prefix})"
    outward = national.filter(_digits.str.contains(leaving)).with_columns(_digits.str.replace(leaving, ""))
    return pl.concat([_dialled_in(national, country), abroad(outward)])


def without_plus(numbers: pl.DataFrame, country: str) -> pl.DataFrame:
    """How each number is misread in this country, where a profile has its international form with no plus."""
    national = _dialled_in(numbers.filter(~pl.col("plus")), country)
    whole = pl.concat([abroad(numbers).filter(pl.col("key").str.starts_with("+")), national])
    return _dialled_in(whole.select("row", digits=pl.col("key").str.slice(1)), country)


def _dialled_in(numbers: pl.DataFrame, country: str) -> pl.DataFrame:
    """With and without the trunk prefix, and as the country's own rule for it says."""
    import phonenumbers

    metadata = phonenumbers.PhoneMetadata.metadata_for_region(country)
    assert metadata and metadata.general_desc
    forms = [_digits, _digits.str.strip_prefix(_trunk_prefix(country))]
    if (prefix := metadata.national_prefix_for_parsing) and prefix != metadata.national_prefix:
        rule = re.sub(r"\\(\d)", r"${\1}", metadata.national_prefix_transform_rule or "")
        forms += [_digits.str.replace(f"^(?:{prefix})", each) for each in dict.fromkeys([rule, ""])]
    is_new = [pl.lit(True), *(form != _digits for form in forms[1:])]
    lengths = list(metadata.general_desc.possible_length)
    return pl.concat(
        numbers.filter(new & form.str.len_bytes().is_in(lengths)).select(
            "row", key=f"+{metadata.country_code}" + form
        )
        for form, new in zip(forms, is_new, strict=True)
    )


def _trunk_prefix(country: str) -> str:
    import phonenumbers

    return phonenumbers.ndd_prefix_for_region(country, True) or ""


@cache
def _main_countries() -> dict[str, str]:
    """By calling code. No code starts with another."""
    import phonenumbers  # here, as it is slow to load and most datasets never need it

    regions = phonenumbers.COUNTRY_CODE_TO_REGION_CODE.items()
    return {str(code): main for code, (main, *_) in regions if main in phonenumbers.SUPPORTED_REGIONS}


def own_countries(names: pl.Series, default: str | None) -> pl.Series:
    """The country in which each person's national numbers are read."""
    import phonenumbers

    codes = {name: country_code(name) for name in names.drop_nulls().unique()}
    known = {name: code for name, code in codes.items() if code in phonenumbers.SUPPORTED_REGIONS}
    return names.replace_strict(known, default=pl.lit(default, pl.String), return_dtype=pl.String)

"""Brings the rows of a backup of format 1 up to the present models."""

from typing import Any

from audience_site.jobs.moved import MOVED_FUNCTIONS

_MOVED_MODELS = {
    "exports.frozenfrom": "audiences.frozenfrom",
    "exports.neverexport": "audiences.neverexport",
    "exports.split": "audiences.split",
    "keeping.erasure": "privacy.erasure",
}


def upgraded(row: dict[str, Any]) -> dict[str, Any]:
    model, fields = row["model"], dict(row["fields"])
    if model == "exports.export":
        fields["fingerprint"] = fields.pop("basis")
    if model == "jobs.job":
        fields["function"] = MOVED_FUNCTIONS.get(fields["function"], fields["function"])
    return row | {"model": _MOVED_MODELS.get(model, model), "fields": fields}

"""The wizard's forms. Their answers become the options of `import_file`."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.http import QueryDict

import meeseeks_core as mc
from audience_site.datasets.models import Dataset
from audience_site.datasets.summary import contact_fields
from audience_site.imports.running import name_after, refuse_taken_name
from meeseeks_core import sources

NUMBER_ROWS = "\t"  # no heading can be this
_AUTOMATIC = ("", "Work it out")
_PLAIN_OPTIONS = [
    *("where", "blanks", "last_row_wins", "replace", "date_order", "decimal", "encoding", "delimiter"),
    *("guests", "sheet", "header_line", "time_zone", "country"),
]


class UploadForm(forms.Form):
    file = forms.FileField(
        help_text="CSV, TSV, Excel (xlsx), JSON or Parquet. It may be zipped or gzipped.",
        error_messages={"empty": "That file is empty."},
    )
    dataset = forms.ModelChoiceField(
        Dataset.objects.none(),
        required=False,
        empty_label="A new dataset",
        to_field_name="name",
        label="Import into",
    )
    name = forms.CharField(
        required=False,
        max_length=100,
        label="Name of the new dataset",
        help_text="Leave it empty to use the file's.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["dataset"].queryset = Dataset.objects.live()  # type: ignore[attr-defined]

    def clean(self) -> None:
        data = self.cleaned_data
        if "file" in data and not data.get("dataset"):
            data["name"] = data.get("name") or name_after(data["file"].name)
            try:
                refuse_taken_name(data["name"])
            except mc.BadInput as error:
                self.add_error("name", str(error))


def _text(label: str, help_text: str = "", placeholder: str = "") -> forms.CharField:
    # The preview is redrawn on every change, which must not disturb what is being typed.
    widget = forms.TextInput({"hx-preserve": "true", "placeholder": placeholder, "autocomplete": "off"})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=10_000, widget=widget)


class _Pick(forms.ChoiceField):
    """The import itself checks the value, and explains it better."""

    def __init__(self, label: str, choices: Iterable[tuple[str, str]] = (), help_text: str = "") -> None:
        super().__init__(label=label, choices=list(choices), help_text=help_text, required=False)

    def valid_value(self, value: Any) -> bool:
        return True


class ChoicesForm(forms.Form):
    id_column = _Pick("People are identified by")
    match_on = _Pick("That column holds their")
    rows_are = _Pick("Each row is", [("", "A person"), ("events", "An event, such as an order line")])
    events_name = _text("Name of these events", placeholder="orders")
    events_value = _Pick("What happened", help_text="A product, a page or a keyword.")
    events_time = _Pick("When")
    events_amount = _Pick("Amount")
    events_factor = _Pick("Multiplied by")
    where = _text("Import only rows where", "Such as Quantity > 0 and Status = paid")
    missing = _text("Also means “no value”", "Separate markers with commas.", "?, unknown")
    standard_missing = forms.BooleanField(label="NULL, N/A and #N/A mean “no value”", required=False)
    blanks = _Pick(
        "When a blank cell meets a stored value",
        [("", "Ask me"), ("keep", "Keep the stored value"), ("clear", "Clear the stored value")],
    )
    replace = forms.BooleanField(label="Replace: remove people who are not in this file", required=False)
    guests = _Pick(
        "Guests who share an ID, such as 0",
        [
            ("", "Ask me"),
            ("email", "Use their email address"),
            ("reject", "Reject their rows"),
            ("keep", "They are one person"),
        ],
    )
    last_row_wins = forms.BooleanField(
        label="Keep a person's last row, however many they have", required=False
    )
    date_order = _Pick(
        "Dates", [_AUTOMATIC, ("dmy", "Day first: 31/01/2026"), ("mdy", "Month first: 01/31/2026")]
    )
    decimal = _Pick(
        "Numbers", [_AUTOMATIC, (".", "Decimal point: 1,234.50"), (",", "Decimal comma: 1.234,50")]
    )
    delimiter = _Pick(
        "Between cells", [_AUTOMATIC, (",", "Comma"), (";", "Semicolon"), ("\t", "Tab"), ("|", "Pipe")]
    )
    encoding = _Pick(
        "Encoding", [_AUTOMATIC, ("utf-8", "UTF-8"), ("utf-16", "UTF-16"), *sources.CODE_PAGES.items()]
    )
    header = _Pick("Header", [_AUTOMATIC, ("True", "The file has one"), ("False", "The file has none")])
    header_line = forms.IntegerField(label="Line of the header", min_value=1, required=False)
    sheet = _Pick("Sheet")
    time_zone = _text("Time zone", "For times that do not state one.", "UTC")
    country = _text("Country of phone numbers", "Two letters, for numbers without a country code.", "GB")

    @classmethod
    def showing(cls, options: Mapping[str, Any], preview: sources.Preview, spec: mc.Spec) -> "ChoicesForm":
        name = next(iter(options.get("events", {})), "")
        events = options["events"][name] if name else {}
        amount, factor = [*events.get("amount", ()), "", ""][:2]
        form = cls(
            initial={
                **options,
                "id_column": NUMBER_ROWS if options.get("number_rows") else options.get("id_column"),
                "rows_are": "events" if name else "",
                "events_name": name,
                "events_value": events.get("value"),
                "events_time": events.get("time"),
                "events_amount": amount,
                "events_factor": factor,
                "missing": ", ".join(options.get("missing", ())),
                "standard_missing": options.get("standard_missing", True),
            }
        )
        form._offer(preview, spec)
        return form

    @classmethod
    def answered(cls, posted: QueryDict) -> "ChoicesForm":
        """The answer to a question overrides the setting that it concerns."""
        data = posted.copy()
        for name in posted:
            if name.startswith("answer_"):
                data[name.removeprefix("answer_")] = str(posted[name])
        form = cls(data)
        for name, errors in form.errors.items():  # or a row filter that was not read would let every row in
            raise mc.BadInput(f"{form[name].label}: {errors[0]}")
        return form

    def options(self) -> sources.Options:
        data = self.cleaned_data
        options = {name: data.get(name) for name in _PLAIN_OPTIONS}
        if data.get("id_column") == NUMBER_ROWS:
            options["number_rows"] = True
        else:
            options |= {"id_column": data.get("id_column"), "match_on": data.get("match_on")}
        options["missing"] = [
            marker.strip() for marker in data.get("missing", "").split(",") if marker.strip()
        ]
        options |= {"kinds": self._kinds(), "events": self._events() if data.get("rows_are") else None}
        options = {name: value for name, value in options.items() if value}
        options["standard_missing"] = bool(data.get("standard_missing"))
        options["header"] = data["header"] == "True" if data.get("header") else None
        return sources.Options.of(options)

    def _events(self) -> dict[str, Any]:
        value, time, *amount = (
            self.cleaned_data.get(f"events_{each}") for each in ("value", "time", "amount", "factor")
        )
        name = self.cleaned_data.get("events_name") or "orders"
        return {name: {"value": value, "time": time, "amount": [each for each in amount if each]}}

    def _kinds(self) -> dict[str, dict[str, Any]]:
        kinds = {}
        for position, heading in enumerate(self.data.getlist("heading")):  # type: ignore[attr-defined]
            given = {
                name: self.data.get(f"{name}-{position}")
                for name in ("kind", "name", "separator", "personal")
            }
            settings: dict[str, Any] = {name: value for name, value in given.items() if value}
            if "personal" in settings:
                settings["personal"] = settings["personal"] == "yes"
            kinds[heading] = settings
        return {heading: settings for heading, settings in kinds.items() if settings}

    def _offer(self, preview: sources.Preview, spec: mc.Spec) -> None:
        columns = [(heading, heading) for heading in preview.headings]
        found = preview.id_column if not self.initial["id_column"] else None
        contacts = [(each.name, each.name) for each in contact_fields(spec)]
        sheets = [(name, name) for name in preview.sheets or filter(None, [self.initial.get("sheet")])]
        sheets += [(sources.EVERY_FILE, "All of them")] * (self.initial.get("sheet") == sources.EVERY_FILE)
        choices = {
            "id_column": [
                ("", f"{found} (found)" if found else "Choose…"),
                *columns,
                (NUMBER_ROWS, "Nothing: number the rows"),
            ],
            "match_on": [("", "ID"), *contacts],
            "events_value": [("", "The same for every row"), *columns],
            "events_time": [("", "Choose…"), *columns],
            "events_amount": [("", "None"), *columns],
            "events_factor": [("", "Nothing"), *columns],
            "sheet": [_AUTOMATIC, *dict(sheets).items()],
        }
        for name, offered in choices.items():
            self.fields[name].choices = offered  # type: ignore[attr-defined]
            spellings = {value.casefold(): value for value, _ in offered}
            self.initial[name] = spellings.get((self.initial.get(name) or "").casefold())
        for name in ["match_on"] * (not contacts) + ["sheet"] * (not sheets):
            del self.fields[name]

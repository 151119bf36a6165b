"""The wizard's forms. Their answers become the options of `import_file`."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.http import QueryDict

import meeseeks_core as mc
from audience_site.datasets.forms import IntoDatasetForm, time_zones
from audience_site.datasets.summary import contact_fields
from audience_site.imports import filters
from audience_site.imports.running import name_after, refuse_taken_name
from meeseeks_core import sources

NUMBER_ROWS = "\t"  # no heading can be this
_AUTOMATIC = ("", "Work it out")
_PLAIN_OPTIONS = [
    *("date_order", "decimal", "encoding", "delimiter"),
    *("guests", "sheet", "header_line", "time_zone", "country"),
]
_FOR_PEOPLE = ("blanks", "last_row_wins", "replace")
_FOR_EVENTS = ("filtered", "same_day")
_EVENT_COLUMNS = ("key", "value", "time")
_DAYS = "days"


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _Files(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        one = super().clean
        return [one(each, initial) for each in data or [None]]


class UploadForm(IntoDatasetForm):
    file = _Files(
        help_text="CSV, TSV, Excel (xlsx), JSON or Parquet, which may be zipped or gzipped. "
        "You can drop it on this page, or several with the same headings.",
        error_messages={"empty": "That file is empty."},
    )
    name = forms.CharField(
        required=False,
        max_length=100,
        label="Name of the new dataset",
        help_text="Leave it empty to use the file's.",
    )

    def clean(self) -> None:
        data = self.cleaned_data
        if "file" in data and not data.get("dataset"):
            data["name"] = data.get("name") or name_after(data["file"][0].name)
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


class _Picks(forms.MultipleChoiceField):
    def valid_value(self, value: Any) -> bool:
        return True


def _day(label: str) -> forms.CharField:
    widget = forms.TextInput({"type": "date", "hx-preserve": "true"})
    return forms.CharField(label=label, required=False, max_length=20, widget=widget)


class ChoicesForm(forms.Form):
    id_column = _Pick("People are identified by")
    match_on = _Pick("That column holds their")
    rows_are = _Pick("Each row is", [("", "A person"), ("events", "An event, such as an order line")])
    events_name = _text("Name of these events", placeholder="orders")
    unmatched = _Pick("When nobody has it", [("", "Reject the row"), ("create", "Add a new person")])
    events_key = _Pick("Order number", help_text="Its lines count as one time, and replace the stored order.")
    events_value = _Pick("What happened", help_text="A product, a page or a keyword.")
    events_time = _Pick("When")
    events_amount = _Pick("Amount")
    events_factor = _Pick("Multiplied by")
    events_properties = _Picks(label="Also keep", required=False, widget=forms.CheckboxSelectMultiple)
    replace_events = _Pick(
        "The events already stored",
        [
            ("", "Keep them"),
            ("all", "Replace them all"),
            (_DAYS, "Replace those of some days"),
            ("alike", "Replace those that the file repeats"),
            ("none", "Keep them, even if the file seems to repeat them"),
        ],
    )
    first_day = _day("From")
    last_day = _day("To, inclusive")
    filtered = _Pick(
        "Stored orders that the row filter skips",
        [("", "Ask me"), ("remove", "Remove them: they were cancelled"), ("keep", "Keep them")],
    )
    same_day = _Pick(
        "Another amount on a stored event's day",
        [("", "Ask me"), ("add", "Add it"), ("replace", "Replace the stored amount")],
    )
    refunded = _text(
        "Refunded in full where", "Each such line gets a refund of its amount.", "Status = refunded"
    )
    where = _text("Row filter, as text", "Such as `Order status` = paid or Total = 0")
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
    time_zone = _Pick("Time zone", help_text="For times that state none, and for where a day begins.")
    country = _text("Country of phone numbers", "Two letters, for numbers without a country code.", "GB")

    @classmethod
    def showing(cls, options: Mapping[str, Any], preview: sources.Preview, spec: mc.Spec) -> "ChoicesForm":
        name = next(iter(options.get("events", {})), "")
        events = options["events"][name] if name else {}
        amount, factor = [*events.get("amount", ()), "", ""][:2]
        first_day, is_range, last_day = options.get("replace_events", "").partition("..")
        days = {"replace_events": _DAYS, "first_day": first_day, "last_day": last_day} if is_range else {}
        form = cls(
            initial={
                **options,
                "id_column": NUMBER_ROWS if options.get("number_rows") else options.get("id_column"),
                "rows_are": "events" if name else "",
                "events_name": name,
                **{f"events_{each}": events.get(each) for each in (*_EVENT_COLUMNS, "properties")},
                **days,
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
        names = (*_PLAIN_OPTIONS, *(_FOR_EVENTS if data.get("rows_are") else _FOR_PEOPLE))
        options = {name: data.get(name) for name in names}
        options["where"] = filters.joined(self._filter_rows, data.get("where", ""))
        if data.get("id_column") == NUMBER_ROWS:
            options["number_rows"] = True
        else:
            options |= {"id_column": data.get("id_column"), "match_on": data.get("match_on")}
            options["unmatched"] = data.get("match_on") and data.get("unmatched")
        options["missing"] = [
            marker.strip() for marker in data.get("missing", "").split(",") if marker.strip()
        ]
        options["kinds"] = self._kinds()
        if data.get("rows_are"):
            options |= {"events": self._events(), "replace_events": self._replaced_events()}
            options["refunded"] = data.get("refunded")
        options = {name: value for name, value in options.items() if value} | {"preset": False}
        options["standard_missing"] = bool(data.get("standard_missing"))
        options["header"] = data["header"] == "True" if data.get("header") else None
        return sources.Options.of(options)

    @property
    def unfinished(self) -> str:
        """What is half chosen. The options leave it out, so no import may go ahead."""
        data = self.cleaned_data
        for row in self._filter_rows:
            if row.is_unfinished:
                return f'The filter on "{row.column}" needs a value.'
        if data.get("rows_are") and data.get("replace_events") == _DAYS and not self._replaced_events():
            return "Choose the first and the last day to replace."
        return ""

    @property
    def _filter_rows(self) -> list[filters.FilterRow]:
        return filters.posted_rows(self.data)  # type: ignore[arg-type]

    def _events(self) -> dict[str, Any]:
        data = self.cleaned_data
        columns = {each: data[f"events_{each}"] for each in (*_EVENT_COLUMNS, "properties")}
        columns["amount"] = [each for each in (data["events_amount"], data["events_factor"]) if each]
        return {data["events_name"] or "orders": {part: each for part, each in columns.items() if each}}

    def _replaced_events(self) -> str:
        choice, first, last = (
            self.cleaned_data[each] for each in ("replace_events", "first_day", "last_day")
        )
        if choice != _DAYS:
            return str(choice)
        is_whole = "1900" < first <= last  # a year that is still being typed is 0020
        return f"{first}..{last}" if is_whole else ""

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
            "events_key": [("", "None"), *columns],
            "events_value": [("", "Nothing in particular"), *columns],
            "events_time": [("", "Choose…"), *columns],
            "events_amount": [("", "None"), *columns],
            "events_factor": [("", "Nothing"), *columns],
            "sheet": [_AUTOMATIC, *dict(sheets).items()],
        }
        choices["time_zone"] = [("", "UTC"), *(each for each in time_zones() if each[0] != "UTC")]
        for name, offered in choices.items():
            self.fields[name].choices = offered  # type: ignore[attr-defined]
            spellings = {value.casefold(): value for value, _ in offered}
            self.initial[name] = spellings.get((self.initial.get(name) or "").casefold())
        self._offer_properties(preview)
        stored = spec.follow(self.initial["events_name"]) if self.initial["events_name"] else None
        useful: dict[str, object] = {
            "match_on": contacts,
            "unmatched": self.initial["match_on"],
            "sheet": sheets,
        }
        useful |= dict.fromkeys(["replace_events", *_FOR_EVENTS], stored)
        for name in (name for name, is_useful in useful.items() if not is_useful):
            del self.fields[name]

    def _offer_properties(self, preview: sources.Preview) -> None:
        chosen = {heading.casefold() for heading in self.initial["events_properties"] or ()}
        used = {preview.id_column, *(self.initial[f"events_{each}"] for each in _EVENT_COLUMNS)}
        offered = [each for each in preview.headings if each not in used or each.casefold() in chosen]
        self.fields["events_properties"].choices = [(each, each) for each in offered]  # type: ignore[attr-defined]
        self.initial["events_properties"] = [each for each in offered if each.casefold() in chosen]

import gzip
import json
import os
import time

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

import meeseeks_core as mc
from audience_site.audiences import rules
from audience_site.datasets.models import Dataset
from audience_site.imports import erasure, filters
from audience_site.imports.models import Import
from audience_site.imports.tasks import expire_files
from audience_site.platform import home, limits

PEOPLE = "id,city,spend\nu1,Oslo,1.5\nu2,Rome,2\n,Secretville,3\n"


@pytest.fixture
def wizard(as_admin, run_jobs):
    class Wizard:
        def upload(self, content, name="people.csv", **data):
            file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
            page = as_admin.post("/imports/new/", {"file": file, **data}, follow=True)
            self.url = page.request["PATH_INFO"]
            return page.text

        def post(self, action, **data):
            as_admin.post(f"{self.url}{action}/", data)
            run_jobs()
            return as_admin.get(self.url).text

        def check(self, **choices):
            return self.post("choose", standard_missing="on", **choices)

        def apply(self):
            return self.post("apply", check=Import.objects.first().job_id)

    return Wizard()


@pytest.fixture
def file(tmp_path):
    def write(text, name="people.csv"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def people():
    return Dataset.objects.named("people").open()


def test_the_wizard_says_what_it_will_do_and_then_does_it(wizard, as_admin):
    assert "Number (found)" in wizard.upload(PEOPLE)
    assert "create 2 people" in wizard.check()
    assert not Dataset.objects.live()
    assert "2 people created" in wizard.apply()
    assert people().count("spend > 1.9") == 1
    assert not Import.objects.get().upload.exists()
    assert b"Secretville" in as_admin.get(f"{wizard.url}rejected/").getvalue()
    assert "people.csv" in as_admin.get("/imports/?dataset=people").text


def test_choices_become_options(wizard):
    wizard.upload("key,likes,zip,note\na,x/y,1,hi\nb,?,2,ho\nc,x,3,hu\n")
    columns = {"kind-1": "tags", "separator-1": "/", "kind-2": "number", "name-2": "zone", "kind-3": "ignore"}
    headings = ["key", "likes", "zip", "note"]
    wizard.check(id_column="key", heading=headings, missing="?, -", where="zip < 3", **columns)
    wizard.apply()
    expected = [{"id": "a", "likes": ["x", "y"], "zone": 1}, {"id": "b", "zone": 2}, None]
    assert [people().fetch(each) for each in "abc"] == expected


def test_answers_are_asked_for_once_and_remembered(wizard):
    assert "Does the day or the month come first?" in wizard.upload("id,joined\nu1,01/02/2026\n")
    wizard.check(answer_date_order="dmy")
    wizard.apply()
    assert "come first?" not in wizard.upload("ID,Joined\nu1,\nu2,03/04/2026\n", dataset="people")
    assert "1 blank cell meets a stored value" in wizard.check(date_order="dmy")
    wizard.check(date_order="dmy", answer_blanks="keep", replace="on")
    wizard.apply()
    assert "choices from the last file" in wizard.upload("id,joined\nu3,05/06/2026\n", dataset="people")
    assert Import.objects.first().options == {
        "date_order": "dmy",
        "blanks": "keep",
        "preset": False,
        "version": 1,
    }
    assert people().count("joined in (2026-02-01, 2026-04-03)") == 2


def test_a_remembered_column_is_found_in_another_letter_case(wizard):
    wizard.upload("key,city\na,Oslo\n")
    wizard.check(id_column="key")
    wizard.apply()
    assert '<option value="KEY" selected>' in wizard.upload("KEY,CITY\nb,Rome\n", dataset="people")


def test_replace_removes_no_more_than_it_said(wizard, make_dataset):
    db = make_dataset({"city": "category"}, [{"id": "u1"}, {"id": "old"}]).open()
    wizard.upload(PEOPLE, dataset="people")
    assert "It will also remove 1 person" in wizard.check(replace="on")
    db.index({"id": "newcomer"})
    assert "more than the 1 agreed" in wizard.apply()
    wizard.check(replace="on")
    wizard.apply()
    assert set(db.ids(None)) == {"u1", "u2"}


def test_only_the_check_that_was_seen_can_be_applied(wizard):
    wizard.upload(PEOPLE)
    wizard.check()
    seen = Import.objects.get().job_id
    wizard.check(where="city = Oslo")
    wizard.post("apply", check=seen)
    assert not Dataset.objects.live()


def test_bad_uploads_are_refused_beside_the_field(wizard, make_dataset, monkeypatch):
    make_dataset({"city": "category"})
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10_000)
    assert "There is already a dataset" in wizard.upload(PEOPLE)
    assert "PDF document" in wizard.upload("%PDF-1.7", "a.csv")
    assert "after decompression" in wizard.upload(gzip.compress(b"id\n" + b"u\n" * 50_000), "a.gz")
    assert not Import.objects.exists()


def test_a_files_text_stays_text(wizard):
    markup = "<img src=x>"
    pages = [wizard.upload(f"id,{markup}\nu1,{markup}\n,{markup}\n", f"{markup}.csv"), wizard.check()]
    assert all(markup not in page and "&lt;img src=x&gt;" in page for page in pages)


def files_holding(text):
    folders = [settings.HOME / "uploads", settings.HOME / "rejected"]
    return [path for folder in folders for path in folder.iterdir() if text.encode() in path.read_bytes()]


def purge(person, *addresses):
    dataset, traces = Dataset.objects.named("people"), mc.Traces([person], addresses, people().spec)
    erasure.redact_records(dataset, traces)
    return erasure.purge_files(dataset, traces)


def test_a_short_id_is_purged_only_from_the_column_of_ids(wizard):
    wizard.upload("id,age,y\n1,30,a\n2,40,a\n3,50,a\n12,60\n13,12\n")
    wizard.check()
    wizard.apply()
    wizard.upload("id,age\n14,12\n15,13\n", dataset="people")
    wizard.upload("id,age\n12,14\n16,15\n", dataset="people")
    assert purge("12") == 2
    assert [each.state for each in Import.objects.all()] == ["expired", "draft", "imported"]
    [_, kept] = Import.objects.last().rejected_rows.read_text().splitlines()
    assert ",13,12" in kept


def test_a_person_is_purged_from_uploads_rejected_rows_and_reports(wizard):
    wizard.upload("id,x,y\nu1,1,a\nu2,2,a\nu4,gone@example.com,a\ngone-7,1\nkept-7,1\n")
    wizard.check()
    wizard.apply()
    wizard.upload(gzip.compress("id\nGONE-7\n".encode("utf-16")), dataset="people")
    wizard.upload("id\nkept-8\n", dataset="people")
    assert "gone@example.com" in json.dumps(Import.objects.last().report)
    assert purge("gone-7", "gone@example.com") == 2
    assert [each.state for each in Import.objects.all()] == ["draft", "expired", "imported"]
    assert (len(files_holding("gone-7")), len(files_holding("kept-7"))) == (0, 1)
    assert "gone@" not in json.dumps(Import.objects.last().report)


def test_an_upload_that_waits_too_long_is_deleted(wizard):
    for name in ("old.csv", "new.csv"):
        wizard.upload(PEOPLE, name)
    long_ago = time.time() - limits.UPLOAD_DAYS * 86_400 - 1
    os.utime(Import.objects.last().upload, (long_ago, long_ago))
    expire_files()
    assert [each.state for each in Import.objects.all()] == ["draft", "expired"]


def test_the_command_names_a_new_dataset_after_the_file(command, file, as_admin, tmp_path):
    assert "Rejected line 4" in command("import", file(PEOPLE), "--rejected", str(tmp_path / "bad.csv"))
    assert "Secretville" in (tmp_path / "bad.csv").read_text()
    with pytest.raises(CommandError, match="--dataset"):
        command("import", file(PEOPLE))
    report = json.loads(command("import", file(PEOPLE), "--dataset", "people", "--dry-run", "--json"))
    assert (report["updated"], report["rejections"][0]["line"]) == (2, 4)
    assert "from the command line" in as_admin.get(Import.objects.get().get_absolute_url()).text


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("a,b\nx,y\n", r"--id \(perhaps 'a' or 'b'\), or --number-rows if"),
        ("1,2\n3,4\n", r"--no-header \(with --column-names to name the columns\) or --header\."),
        ("id,x\nu1,01/02/2026\n", "--date-order 'dmy'"),
        ("id,x\nu1,a\nu1,b\n", r"--events to .* --last-row-wins\."),
    ],
)
def test_the_command_names_the_flag_that_answers_a_question(command, file, text, flags):
    with pytest.raises(CommandError, match=flags):
        command("import", file(text))
    assert not Dataset.objects.live()


def test_the_command_imports_orders_and_cancels_one(command, file):
    events = "orders:key=Order ID,time=Date,value=SKU,amount=Quantity*Price,properties=Category+Price"
    flags = ["--dataset", "people", "--id", "who", "--events", events, "--where", "Status = paid"]
    text = "who,Order ID,Date,SKU,Quantity,Price,Category,Status\na,1,2026-01-02,tea,2,3,Food,{}\n"
    command("import", file(text.format("paid")), *flags)
    assert people().count("orders where (category = food and price = 3) total = 6") == 1
    with pytest.raises(CommandError, match="--filtered 'remove' or --filtered 'keep'"):
        command("import", file(text.format("void")), *flags)
    assert "Stored orders removed: 1" in command(
        "import", file(text.format("void")), *flags, "--filtered", "remove"
    )
    assert people().fetch("a") == {"id": "a"}


def test_the_command_imports_events_and_takes_column_options(command, file):
    orders = file("who,SKU,On,Qty,Unit price\na,tea,01/02/2026,2,3\na,tea,02/02/2026,-1,3\n")
    events = "orders:value=SKU,time=On,amount=Qty*Unit price"
    command("import", orders, "--id", "who", "--events", events, "--where", "Qty > 0", "--date-order", "dmy")
    more = ["--separator", "x=/", "--kind", "y=text", "--rename", "y=note", "--ignore", "z", "--missing", "?"]
    command("import", file("id,x,y,z\na,p/q,1,2\nb,?,?,?\n"), "--dataset", "people", *more)
    assert people().count("orders = tea total = 6 and x = q") == people().count("x is set") == 1
    assert [(field.name, field.kind) for field in people().spec.fields][1:] == [
        ("x", "tags"),
        ("note", "text"),
    ]


def test_a_row_filter_that_cannot_be_read_is_refused_and_not_dropped(wizard, as_admin):
    wizard.upload(PEOPLE)
    reply = as_admin.post(f"{wizard.url}choose/", {"where": f"city in ({'Oslo, ' * 2000}Bonn)"})
    assert (reply.status_code, "Row filter" in reply.text) == (422, True)


def test_a_bad_place_for_rejected_rows_is_refused_before_anything_is_imported(command, file, tmp_path):
    with pytest.raises(CommandError, match="--rejected needs"):
        command("import", file(PEOPLE), "--rejected", tmp_path / "nowhere" / "rows.csv")
    assert not Dataset.objects.live()
    command("import", file(PEOPLE), "--dry-run", "--rejected", path := tmp_path / "rows.csv")
    assert ("Secretville" in path.read_text(), path.stat().st_mode & 0o077) == (True, 0)
    assert list((settings.HOME / "rejected").iterdir()) == []


def test_an_upload_that_a_killed_server_left_half_received_is_deleted():
    old, new = (home.folder("incoming") / name for name in ("old.upload", "new.upload"))
    for path in (old, new):
        path.write_text(PEOPLE)
    os.utime(old, (0, time.time() - 7200))
    expire_files()
    assert (old.exists(), new.exists()) == (False, True)


ORDERS = """Order ID,Email,Date,SKU,Total,Order status
1,kai@example.com,2026-01-05 10:00,mug,5,paid
2,kai@example.com,2026-02-05 10:00,pot,9,"held, then paid"
"""
AS_ORDERS = {"rows_are": "events", "events_key": "Order ID", "events_time": "Date", "id_column": "Email"}


def test_several_files_are_one_import(wizard, as_admin):
    files = [SimpleUploadedFile("people.csv", f"id,city\n{each},Oslo\n".encode()) for each in "ab"]
    wizard.url = as_admin.post("/imports/new/", {"file": files}).url
    assert '<option value="*" selected>' in as_admin.get(wizard.url).text
    wizard.check(sheet="*")
    assert "2 people created" in wizard.apply()


def test_the_row_filter_is_built_from_columns_and_is_never_half_applied(wizard):
    wizard.upload(ORDERS, "people.csv")
    row = {"filter": ["3"], "column-3": "Order status", "test-3": "in", **AS_ORDERS}
    wizard.check(**row)
    assert Import.objects.get().job is None
    wizard.check(**row, **{"value-3": '"held, then paid", new'}, where="Total > 8 or Total = 0")
    where = Import.objects.get().options["where"]
    rows, rest = filters.split(where)
    assert (len(rows), mc.Query.parse(filters.joined(rows, rest))) == (1, mc.Query.parse(where))
    wizard.apply()
    assert [each["key"] for each in people().fetch("kai@example.com")["orders"]] == ["2"]


def test_events_can_be_replaced_for_some_days_but_not_by_habit(wizard):
    wizard.upload(ORDERS, "people.csv")
    wizard.check(**AS_ORDERS)
    wizard.apply()
    later = ORDERS.replace("\n2,", "\n3,")
    assert "remove people" not in wizard.upload(later, dataset="people")
    days = {"replace_events": "days", "first_day": "2026-02-01", "last_day": "2026-02-28"}
    page = wizard.check(**AS_ORDERS, **days)
    assert ("will replace 1 stored order" in page, "will remove 1 stored event" in page) == (True, True)
    wizard.apply()
    assert [each["key"] for each in people().fetch("kai@example.com")["orders"]] == ["1", "3"]
    wizard.upload(later, dataset="people")
    assert "replace_events" not in Import.objects.first().options


@pytest.mark.parametrize(("answer", "size"), [({"dataset_name": "others"}, 2), ({"into_namesake": "on"}, 3)])
def test_a_draft_whose_name_was_taken_can_go_on(wizard, make_dataset, answer, size):
    wizard.upload(PEOPLE)
    make_dataset({"city": "category"}, [{"id": "old"}])
    assert "There is now a dataset" in wizard.check()
    wizard.check(**answer)
    wizard.check()
    wizard.apply()
    assert Import.objects.get().dataset.open().count() == size


def test_a_consent_column_needs_an_answer_until_it_has_a_rule(wizard):
    text = "id,Accepts SMS\nu1,yes\nu2,no\n"
    wizard.upload(text)
    assert "looks like consent" in wizard.check()
    assert "Nothing was imported" in wizard.apply()
    record = Import.objects.get()
    [rule, _] = record.outcome["forecast"]["consents"][0]["rules"]
    answer = {"about-0": "Accepts SMS", "consent-0": rule, "channel-0": "phone"}
    wizard.post("apply", check=record.job_id, **answer)
    dataset = Dataset.objects.named("people")
    assert list(people().ids(rules.suppressed(dataset, "phone"))) == ["u2"]
    assert rules.suppressed(dataset, "email") is None
    wizard.upload(text, dataset="people")
    page = wizard.check()
    assert ("update 2 people" in page, "looks like consent" in page) == (True, False)


def test_the_answer_that_a_column_needs_no_rule_holds_for_the_command(wizard, command, file):
    wizard.upload(text := "id,Opted out\nu1,yes\nu2,no\n")
    wizard.check()
    wizard.post("apply", check=Import.objects.get().job_id, **{"about-0": "Opted out", "consent-0": "none"})
    command("import", file(text), "--dataset", "people")
    assert rules.suppressed(Dataset.objects.named("people")) is None


def test_the_command_makes_a_consent_rule(command, file):
    path = file("id,Opted out\nu1,yes\nu2,no\n")
    assert "Would never be exported, for every channel" in command("import", path, "--dry-run")
    assert "Never exported from now on, for every channel" in command("import", path)
    assert list(people().ids(rules.suppressed(Dataset.objects.named("people")))) == ["u1"]


def test_events_that_are_not_orders_are_kept_apart_from_them(wizard, make_dataset):
    dataset = make_dataset({"mail": "email", "orders": "events"})
    dataset.open().index({"id": "7", "mail": "kai@example.com"})

    def proposed(content, name):
        wizard.upload(content, name, dataset=dataset.name)
        options = Import.objects.first().options
        return list(options.get("events", ())), options.get("match_on")

    rows = "".join(f"kai@example.com,2026-05-0{day},hat,5\n" for day in (1, 2))
    assert proposed(f"Email,Added at,Product,Price\n{rows}", "Carts_export 2026-05.csv") == (
        ["carts"],
        "mail",
    )
    assert proposed(f"Email,Date,Product,Amount\n{rows}", "may.csv") == (["orders"], "mail")
    assert proposed("Email,Seen at,Page\nkai@example.com,2026-05-01,/\n", "views.csv") == ([], "mail")
    wizard.check(rows_are="events")
    assert list(Import.objects.first().options["events"]) == ["views"]
    assert proposed("Email,Score\nnobody@example.com,1.5\n", "strangers.csv") == ([], None)

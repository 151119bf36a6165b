import io
import zipfile

import pytest
import xlsxwriter

import meeseeks_core as mc
from meeseeks_core import sources

NAMES = ["ann", "bob", "cy", "di"]
ANN, BOB, CY, DI = (f"{name}@x.org" for name in NAMES)
PHONES = [f"+44 20 7946 001{n}" for n in range(4)]


@pytest.fixture
def read(connect):
    db = connect({"email": "email", "phone": "phone"})
    db.index_many({"id": str(n + 1), "email": f"{NAMES[n]}@x.org", "phone": PHONES[n]} for n in range(4))
    db.index_many({"id": each} for each in ("u7", "u8", "auth0|9", "Lee, Jo"))

    def read(file, **options):
        with db.snapshot() as people:
            return sources.read_entries(
                file.encode() if isinstance(file, str) else file, people=people, **options
            )

    return read


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


UNTIDY = {
    f"{ANN},Too many emails\n{BOB},Other": [ANN, BOB],
    "u7,Too many emails\nu8,Other\nu9,Other": ["u7", "u8", "u9"],
    f"Ann Lee,{ANN},2026-01-31\nBob,{BOB},2026-02-01": [ANN, BOB],
    f"{ANN}\n{BOB}, {CY}\nmailto:{DI}?subject=Stop\n": [ANN, BOB, CY, DI],
    f"{ANN} (asked by phone)\n{BOB}.\n'{CY}'\n- [{DI}](mailto:{DI})": [ANN, BOB, CY, DI],
    f"{ANN} {BOB}/{CY} and {DI}": [ANN, BOB, CY, DI],
    f"1. {ANN}\n2. {BOB}": [ANN, BOB],
    f"Please remove these emails: {ANN}, {BOB}\nThanks": [ANN, BOB, "Thanks"],
    f'Lee, Ann <{ANN}>; "Li; Cy" <{CY}>,<{DI}>;': [ANN, CY, DI],
    f"Lee, Ann <{ANN}>\nLi, Cy <{CY}>\n{DI}": [ANN, CY, DI],
    "ann @ x.org\nbob [at] x.org\ncy%40x.org\nd\u200bi@x.org": [ANN, BOB, CY, DI],
    "o'neil+a@x.org\nb=c@x.org\njosé@münchen.de\nann@localhost": None,
    f"u7\n{ANN}\n{PHONES[1]}\nnew-1\nLee, Jo".replace("Lee, Jo", '"Lee, Jo"'): [
        *("u7", ANN, PHONES[1], "new-1", "Lee, Jo")
    ],
    f"u7, {ANN}; {PHONES[1]}\nu8": ["u7", ANN, PHONES[1], "u8"],
    f"tel:{PHONES[0]}\nBob {PHONES[1]} (by post)\n{PHONES[2]} / {PHONES[3]}": PHONES,
    f"{ANN} {PHONES[1]}": [ANN, PHONES[1]],
    "u7 u8 u9\n1, 2\n3 (asked 4 times)": ["u7", "u8", "u9", "1", "2", "3"],
    "auth0|9\nauth0|10": None,
    f"u7,moved\n{ANN},bored\n{PHONES[1]},other": ["u7", ANN, PHONES[1]],
    f"{ANN}\nName,Email\nBob,{BOB}\nCy,{CY}": [ANN, "Name", "Email", BOB, CY],
    f"Exported by {DI}\n\nName,Email\nBob,{BOB}\nCy,{CY}": [BOB, CY],
    f"Adresse;Grund\n{ANN};zu oft\n{BOB};": [ANN, BOB],
    f"Email\n{ANN}, {BOB}\n{CY}": [ANN, BOB, CY],
    f"Email,Email 2\n{ANN},{BOB}\n,{CY}": [ANN, BOB, CY],
    f"Name,Email,Why\nLee, Ann,{ANN},x\nBob,{BOB}\nCy,{CY},y": [ANN, BOB, CY],
    f"Contact ID,Email\n5000,{ANN}\n5001,{BOB}": [ANN, BOB],
    f"Contact ID,Email\n3,{ANN}\n4,{BOB}\n1,": [ANN, BOB],
    f"Email,Mobile\n{ANN},\n{BOB},\n,{PHONES[2]}\nold@x.org,{PHONES[3]}\n{CY},": [
        *(ANN, BOB, PHONES[2], "old@x.org", PHONES[3], CY)
    ],
    "id\nu7, u8\nu9": ["u7", "u8", "u9"],
    f"{ANN},u7\n{BOB},u8": [ANN, "u7", BOB, "u8"],
    f"Email,Notes\n{ANN},x\n,from {CY}\n{BOB},y": [ANN, CY, BOB],
    "Kunde,Ort\nu7,Bonn\nu8,Ulm": ["Kunde", "u7", "u8"],
}


def test_untidy_files_lose_nobody(read):
    for options in ({}, {"anywhere": True}):
        found = {text: read(text, **options).values.to_list() for text in UNTIDY}
        assert found == {text: entries or text.splitlines() for text, entries in UNTIDY.items()}


def test_a_never_export_list_takes_every_address_and_others_take_their_own_kind(read):
    text = f"id,email,phone,Referred by\n1,{ANN},{PHONES[0]},{DI}"
    assert read(text, anywhere=True).values.to_list() == ["1", ANN, DI, PHONES[0]]
    assert read(text, match_on="id").values.to_list() == ["1"]
    assert read(text, match_on="phone").values.to_list() == [PHONES[0]]
    by_email = read(text, match_on="email")
    assert (by_email.values.to_list(), by_email.notes) == (
        [ANN],
        ['Left out the addresses under "Referred by".'],
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"Email,Referred by\n{ANN},{DI}", "may be other people's"),
        ("Contact ID,Email\n1,someone@else.org", "the addresses beside them find nobody"),
        ("1,3\n2,4", "No column is plainly"),
    ],
)
def test_it_asks_when_the_wrong_people_could_get_on(read, text, problem):
    with pytest.raises(sources.Question, match=problem) as asked:
        read(text)
    assert len(read(text, columns=list(asked.value.choices)).values) == 2 * len(
        read(text, columns=[*asked.value.choices][:1]).values
    )


@pytest.mark.parametrize(("entry", "separator"), [("a{}@x.org", " "), ("a{}@x.org", "; "), ("new-{}", ",")])
def test_thousands_of_entries_may_share_a_line(read, entry, separator):
    entries = [entry.format(n) for n in range(12_000)]
    assert read(separator.join(entries)).values.to_list() == entries


def test_every_sheet_of_entries_is_read(read):
    found = read(
        workbook(
            Notes=[["These people asked us to stop."], ["Do not share this."]],
            Empty=[],
            May=[["Name", "Email"], ["Ann", ANN]],
            June=[["Email", "Why"], [BOB, "x"]],
            July=[[CY], [DI]],
            IDs=[["new-1"], ["new-2"]],
        )
    )
    assert found.values.to_list() == [ANN, BOB, CY, DI, "new-1", "new-2"]
    assert found.notes[:2] == [
        'Left out the sheet "Notes", as no column of entries was found in it.',
        'Entries on the sheet "May": 1.',
    ]


def test_one_answer_settles_all_the_sheets(read):
    book = workbook(A=[[1, 3], [2, 4]], B=[["Email", "Sender"], [ANN, DI]], C=[[BOB]])
    with pytest.raises(sources.Question) as asked:
        read(book)
    assert list(asked.value.choices) == ["Column 1", "Column 2", "Email", "Sender"]
    assert read(book, columns=["Column 1", "email"]).values.to_list() == ["1", "2", ANN, BOB]
    assert read(book, columns=["Email"]).values.to_list() == [ANN, BOB]
    with pytest.raises(mc.BadInput, match="Emial"):
        read(book, columns=["Emial"])


@pytest.mark.parametrize("field", ["email", "phone"])
def test_ids_that_look_alike_stay_apart_on_a_list_of_addresses(connect, field):
    db, ids = connect({field: field}), ["AB1", "ab1", "ab-1"]
    db.index_many({"id": each} for each in ids)
    db.save_list("out", ids[:2], match_on=field)
    db.add_to_list("out", ids[2:])
    db.remove_from_list("out", ["ab1"])
    assert set(db.ids(mc.InList("out", anywhere=True))) == {"AB1", "ab-1"}


def test_the_files_of_a_zip_must_be_chosen(read):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in {"in.csv": f"email\n{ANN}", "out.csv": f"email\n{BOB}", "bounced.csv": CY}.items():
            archive.writestr(name, text)
    with pytest.raises(sources.Question, match="several files"):
        read(file.getvalue())
    assert read(file.getvalue(), columns=["out.csv", "bounced.csv"]).values.to_list() == [BOB, CY]

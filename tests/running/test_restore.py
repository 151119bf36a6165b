"""A backup of a running product, restored into a home on which nothing has ever run."""

from tests.faults.samples import files_holding
from tests.running.installation import PEOPLE, Installation, Visitor


def test_a_backup_is_restored_into_an_empty_home_and_a_person_erased_from_it(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    old, new = Installation(tmp_path / "old", MEESEEKS_ADMIN_PASSWORD="first"), Installation(tmp_path / "new")
    (tmp_path / "people.csv").write_text(PEOPLE + "zelda0042,Oslo,5\n")
    try:
        old.up("--no-demo")
        old.output("import", tmp_path / "people.csv")
        old.output("backup", tmp_path / "backup")
        old.stop()

        new.output("restore", tmp_path / "backup")
        new.up()
        visitor = Visitor(new.port).sign_in("first")
        assert visitor.size("people", "city = Oslo") == 3
        assert files_holding(new.home, "zelda0042")
        assert "Earlier backups" in new.output("erase", "zelda0042", "--dataset", "people")
        assert files_holding(new.home, "zelda0042") == []
        assert visitor.size("people", "city = Oslo") == 2
        assert "Datasets: 1." in new.output("check")
    finally:
        old.stop()
        new.stop()

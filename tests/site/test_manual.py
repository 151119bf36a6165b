"""The manual's tables, against the code that they describe."""

import re
from pathlib import Path

import pytest
from django.core.management import call_command

import audience_site.platform.limits
import meeseeks_core.limits
from audience_site import cli

ROOT = Path(__file__).parents[2]


def test_each_setting_is_described_once():
    read = set(re.findall(r'"(MEESEEKS_\w+|DATABASE_URL)"', (ROOT / "audience_site/settings.py").read_text()))
    described = re.findall(r"^\| `([A-Z_]+)` \|", (ROOT / "docs/admin.md").read_text(), re.MULTILINE)
    assert sorted(described) == sorted(read)


@pytest.mark.parametrize("module", [meeseeks_core.limits, audience_site.platform.limits])
def test_each_limit_is_in_the_table_with_its_value(module):
    table = (ROOT / "docs/limits.md").read_text()
    limits = {name: value for name, value in vars(module).items() if name.isupper()}
    assert [name for name, value in limits.items() if f"| {value:,} | `{name}` |" not in table] == []


def test_each_command_is_in_the_manual_and_has_help():
    manual = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    assert [name for name in cli.commands() if f"meeseeks {name}" not in manual] == []
    assert "Print how many people match" in cli.usage()


def test_no_migration_is_missing():
    call_command("makemigrations", "--check", "--dry-run")

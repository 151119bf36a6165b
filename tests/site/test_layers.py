"""What import-linter cannot see of the site's layers."""

import re
from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.utils.module_loading import import_string

from audience_site.jobs.models import Job, Status

APPS = [app for app in apps.get_app_configs() if app.name.startswith("audience_site.")]  # lowest first


def reverse_relations_to(app):
    """As code spells them, such as `dataset.exports`."""
    fields = (field for model in app.get_models() for field in model._meta.fields if field.is_relation)
    named = (field.remote_field for field in fields if not field.remote_field.hidden)
    return {f"{each.model._meta.model_name}.{each.accessor_name}" for each in named}


def test_no_app_reaches_a_higher_one_through_a_reverse_relation():
    assert "dataset.exports" in reverse_relations_to(apps.get_app_config("exports"))
    for level, app in enumerate(APPS):
        source = "".join(path.read_text() for path in Path(app.path).rglob("*.py"))
        upwards = set().union(*map(reverse_relations_to, APPS[level + 1 :]))
        assert [each for each in upwards if re.search(rf"\b{re.escape(each)}\b", source)] == [], app.label


def test_jobs_that_the_first_release_queued_run_or_say_why_not(db):
    paths = ["exports.splits.keep_job", "keeping.erasing.run_job", "shards.changes.run_job"]
    for path in [*paths, "lists.changes.freeze_job"]:
        Job.objects.create(title="Queued", function=f"audience_site.{path}")
    import_module("audience_site.jobs.migrations.0002_moved_functions").follow_moves(apps, None)

    freeze, *others = Job.objects.all()
    assert (freeze.status, "Start it again" in freeze.error) == (Status.FAILED, True)
    assert [(job.status, callable(import_string(job.function))) for job in others] == [("queued", True)] * 3

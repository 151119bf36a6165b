import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("audiences", "0001_initial"),
        ("datasets", "0001_initial"),
        ("jobs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Export",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False)),
                (
                    "via",
                    models.CharField(
                        choices=[("site", "the site"), ("api", "the API"), ("command", "the command line")],
                        default="site",
                        max_length=20,
                    ),
                ),
                ("title", models.CharField(max_length=250)),
                ("definition", models.JSONField()),
                ("wording", models.TextField(blank=True)),
                ("format", models.CharField(default="csv", max_length=50)),
                ("fields", models.JSONField(default=list)),
                ("k", models.BigIntegerField(null=True)),
                ("seed", models.CharField(blank=True, max_length=20)),
                ("with_holdout", models.BooleanField(default=False)),
                ("is_exclusion", models.BooleanField(default=False)),
                ("finished", models.DateTimeField(null=True)),
                ("failure", models.TextField(blank=True)),
                ("basis", models.CharField(blank=True, max_length=64)),
                ("size", models.BigIntegerField(default=0)),
                ("suppressed", models.BigIntegerField(default=0)),
                ("held_back", models.BigIntegerField(default=0)),
                ("unusable", models.BigIntegerField(default=0)),
                ("rows", models.BigIntegerField(default=0)),
                ("file_count", models.IntegerField(default=1)),
                ("escaped", models.BigIntegerField(default=0)),
                ("files", models.JSONField(default=list)),
                (
                    "audience",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="exports",
                        to="audiences.audience",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exports",
                        to="datasets.dataset",
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "split",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="exports",
                        to="audiences.split",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
    ]

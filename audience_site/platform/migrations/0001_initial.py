from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    replaces = [("shards", "0001_initial")]  # its name in the first release

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Shard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("location", models.TextField(unique=True)),
            ],
            options={
                "db_table": "shards_shard",
                "ordering": ["id"],
            },
        ),
    ]

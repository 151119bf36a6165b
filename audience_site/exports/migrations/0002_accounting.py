from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="export",
            name="released",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="export",
            name="shared_address",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="export",
            name="versions",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="frozenfrom",
            name="is_record",
            field=models.BooleanField(default=False),
        ),
    ]

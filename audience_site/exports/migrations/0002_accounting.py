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
        migrations.RenameField(model_name="export", old_name="basis", new_name="fingerprint"),
    ]

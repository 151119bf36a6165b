from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("exports", "0005_sampling")]

    operations = [migrations.AddField("export", "holdouts", models.JSONField(default=list))]

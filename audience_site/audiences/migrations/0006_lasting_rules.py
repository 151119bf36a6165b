from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audiences", "0005_campaigns")]

    operations = [
        migrations.AddField(
            model_name="neverexport",
            name="kept_in",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
    ]

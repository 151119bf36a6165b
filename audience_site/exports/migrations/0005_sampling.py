from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("exports", "0004_campaigns")]

    operations = [
        migrations.AddField("export", "stratify", models.CharField(blank=True, default="", max_length=200)),
        migrations.AddField("export", "one_per", models.CharField(blank=True, default="", max_length=200)),
    ]

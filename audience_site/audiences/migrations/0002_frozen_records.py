from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audiences", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="frozenfrom",
            name="is_record",
            field=models.BooleanField(default=False),
        ),
    ]

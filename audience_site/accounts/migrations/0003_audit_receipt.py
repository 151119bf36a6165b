from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_submission"),
    ]

    operations = [
        migrations.AddField(
            model_name="auditentry",
            name="receipt",
            field=models.CharField(max_length=20, null=True, unique=True),
        ),
    ]

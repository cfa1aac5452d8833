from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_group_indexes")]
    operations = [
        migrations.AddField(
            "job",
            "end_seen_at",
            models.DateTimeField(help_text="It is recent for a day from then, however late that was.", null=True),
        ),
    ]

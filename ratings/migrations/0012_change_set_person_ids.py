from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0011_delete_stored_neighbours"),
    ]

    operations = [
        migrations.AddField(
            model_name="changeset",
            name="person_ids",
            field=models.BinaryField(default=b""),
        ),
    ]

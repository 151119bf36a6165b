"""Imported by the site's test packages only, so that the engine's tests run without Django."""

import os

import django
from django.db.models.signals import post_migrate

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

# The site uses neither permissions nor content types, and emptying the database would make them all again.
post_migrate.receivers.clear()

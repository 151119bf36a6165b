"""Imported by the site's test packages only, so that the engine's tests run without Django."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

#!/usr/bin/env python
"""Django's own entry point. It runs every `meeseeks` command too."""

from audience_site.cli import manage

if __name__ == "__main__":
    manage()

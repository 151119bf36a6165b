"""The site's real settings, on a temporary home and whatever the developer's environment holds."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("MEESEEKS_") or name == "DATABASE_URL"]:
    del os.environ[name]
os.environ["MEESEEKS_HOME"] = tempfile.mkdtemp(prefix="meeseeks")
atexit.register(shutil.rmtree, os.environ["MEESEEKS_HOME"], ignore_errors=True)

from audience_site.settings import *  # noqa: E402, F403
from audience_site.settings import DATABASES, HOME  # noqa: E402

# A file, because jobs and the live site reach the database from other threads.
DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test's client would index every static file

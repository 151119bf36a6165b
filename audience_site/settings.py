"""Settings come from the environment. `docs/admin.md` describes each variable."""

import os
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from audience_site.platform import home, limits


def text(name: str, default: str = "") -> str:
    return os.environ.get(name) or default


def number(name: str, default: int, least: int = 1) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and int(value) >= least):
        raise ImproperlyConfigured(f'{name} must be a whole number, {least} or more, not "{value}".')
    return int(value)


HOME = Path(text("MEESEEKS_HOME", platformdirs.user_data_dir("meeseeks"))).expanduser().resolve()
home.private(HOME)

DEBUG = text("MEESEEKS_DEBUG") == "1"
SECRET_KEY = text("MEESEEKS_SECRET_KEY") or home.secret_key(HOME)
FIRST_ADMIN_PASSWORD = text("MEESEEKS_ADMIN_PASSWORD")
FIRST_SHARD_URLS = text("MEESEEKS_SHARDS").split()
JOBS_URL = text("MEESEEKS_JOBS_URL", home.server_url(HOME, "jobs"))
METRICS_TOKEN = text("MEESEEKS_METRICS_TOKEN")
CACHE_BYTES = number("MEESEEKS_CACHE_MB", 128) << 20
CACHE_FOLDER = Path(text("MEESEEKS_CACHE_FOLDER", str(HOME / "cache"))).expanduser()
RAY_ADDRESS = text("MEESEEKS_RAY_ADDRESS") or None
WEB_PROCESSES = number("MEESEEKS_WEB_PROCESSES", 2)
REQUESTS_A_MINUTE = number("MEESEEKS_REQUESTS_A_MINUTE", limits.REQUESTS_A_MINUTE)
TIME_ZONE = text("MEESEEKS_TIME_ZONE", "UTC")
BACKUP_HOURS = number("MEESEEKS_BACKUP_HOURS", 24, least=0)
BACKUP_DAYS = number("MEESEEKS_BACKUP_DAYS", 7)
BACKUP_FOLDER = text("MEESEEKS_BACKUP_FOLDER")

PUBLIC_URL = urlsplit(text("MEESEEKS_URL", "http://localhost"))
if PUBLIC_URL.scheme not in ("http", "https") or not PUBLIC_URL.hostname or PUBLIC_URL.path.strip("/"):
    raise ImproperlyConfigured("MEESEEKS_URL must be an address with no path, like https://example.com.")
ALLOWED_HOSTS = [PUBLIC_URL.hostname, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"{PUBLIC_URL.scheme}://{PUBLIC_URL.netloc}"]
BEHIND_PROXY = PUBLIC_URL.scheme == "https"
if BEHIND_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / "site.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # Without IMMEDIATE, a transaction that reads and then writes fails instead of waiting its turn.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
}
if text("DATABASE_URL"):
    try:
        DATABASES["default"] = dj_database_url.config(conn_max_age=600, conn_health_checks=True)
    except ValueError:
        raise ImproperlyConfigured("DATABASE_URL must be like postgres://user:password@host/name.") from None
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Ours go from the lowest layer to the highest, which is also the order in which they register.
INSTALLED_APPS = [
    "audience_site.platform",
    "audience_site.accounts",
    "audience_site.jobs",
    "audience_site.datasets",
    "audience_site.audiences",
    "audience_site.exports",
    "audience_site.imports",
    "audience_site.insights",
    "audience_site.connections",
    "audience_site.connections.sources",
    "audience_site.campaigns",
    "audience_site.campaigns.lookalikes",
    "audience_site.api",
    "audience_site.demo",
    "audience_site.server",
    "audience_site.privacy",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "audience_site.server.middleware.protective_headers",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "audience_site.server.middleware.enforce_limits",
    "audience_site.server.middleware.impatient_writes",
    # Before the CSRF check, which reads the body: a stranger's upload must not reach the disk.
    "audience_site.accounts.middleware.SignInMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "audience_site.accounts.once.OnceMiddleware",
    "audience_site.datasets.middleware.DatasetMiddleware",
    "audience_site.platform.errors.ErrorMiddleware",
    "audience_site.datasets.addresses.names_with_slashes",
]
ROOT_URLCONF = "audience_site.urls"
WSGI_APPLICATION = "audience_site.wsgi.application"

# The wheel carries templates/ and static/ inside the package; a checkout has them beside it.
PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "static").is_dir() else PACKAGE.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "audience_site.datasets.middleware.navigation",
                "audience_site.jobs.alerts.banner",
                "audience_site.connections.sources.freshness.footer",
            ],
        },
    }
]
STATIC_URL = "/static/"
# django-ninja brings Swagger UI. As an installed app, it would add a tenth of a second to every command.
STATICFILES_DIRS = [ASSETS / "static", Path(str(distribution("django-ninja").locate_file("ninja/static")))]
WHITENOISE_USE_FINDERS = True
USE_I18N = False

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:login"
LOGIN_REDIRECT_URL = "/"
CSRF_FAILURE_VIEW = "audience_site.platform.errors.stale_form"

DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = limits.FORM_FIELDS
FILE_UPLOAD_TEMP_DIR = home.private(HOME / "incoming")
FILE_UPLOAD_PERMISSIONS = 0o600

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}

"""The Django settings. docs/deployment.md lists the environment variables."""

import os
from importlib.metadata import distribution
from pathlib import Path

import django_stubs_ext
from django.utils.csp import CSP

from carsite import configuration
from carsite.configuration import get_boolean_variable, get_variable

# Makes generics such as ModelAdmin[Person] subscriptable at run time.
django_stubs_ext.monkeypatch()

# Files

PACKAGE_DIR = Path(__file__).resolve().parent
BASE_DIR = PACKAGE_DIR.parent
# Contains the files for /api/docs. Installing Ninja as an app would slow every command's start.
NINJA_DIR = Path(str(distribution("django-ninja").locate_file("ninja")))
_is_checkout = (BASE_DIR / "manage.py").exists() and (BASE_DIR / "templates").exists()
DATA_DIR = configuration.create_data_directory(
    get_variable("CARSITE_DATA_DIR"), checkout=BASE_DIR if _is_checkout else None
)
SECRET_KEY_FILE = DATA_DIR / "secret_key"
SECRET_KEY = configuration.load_secret_key(get_variable("CARSITE_SECRET_KEY"), SECRET_KEY_FILE)

if not os.access(BASE_DIR / "ratings", os.W_OK):
    # Numba's default cache directory is next to the source.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(DATA_DIR / "compiled"))

# The matrices are small, and busy-waiting BLAS threads would slow other requests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# gunicorn reads these regardless of its configuration; they are meant for other programs.
for _name in ("FORWARDED_ALLOW_IPS", "SCRIPT_NAME", "WEB_CONCURRENCY"):
    os.environ.pop(_name, None)

# Database

if _database_url := get_variable("DATABASE_URL"):
    _database = configuration.build_postgresql_settings(_database_url)
else:
    _database = configuration.build_sqlite_settings(DATA_DIR / "carsite.sqlite3")
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None}}

# Network access

DEBUG = get_boolean_variable("CARSITE_DEBUG")
_site_url = configuration.parse_site_url(get_variable("CARSITE_URL"))
SITE_URL = _site_url.geturl() if _site_url else ""
SITE_IS_PUBLIC = get_boolean_variable("CARSITE_PUBLIC")
SITE_IS_LAN = False  # `serve --lan` sets it, and SITE_URL.

# A proxy that does not forward the Host header sends a loopback name.
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _site_url:
    ALLOWED_HOSTS.append(_site_url.netloc.removesuffix(f":{_site_url.port}"))
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
if _site_url and _site_url.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _site_url.netloc
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = True
    # HSTS for subdomains, and preloading, would affect hosts other than this site.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

CSRF_FAILURE_VIEW = "carsite.error_views.render_csrf_failure"
SECURE_CSP = {
    **{f"{source}-src": [CSP.SELF] for source in ("connect", "img", "script", "style")},
    "form-action": [CSP.SELF],
    "default-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}

# Upper bounds for all views. Each view's own limit is in ratings.utils.request_limits.
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 10**6
DATA_UPLOAD_MAX_NUMBER_FILES = 200

# Accounts

AUTHENTICATION_BACKENDS = ["ratings.accounts.backends.NameBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "ratings.accounts.links.LinkRevocationValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "me"
LOGOUT_REDIRECT_URL = "people"
SESSION_ENGINE = "ratings.accounts.sessions"
SESSION_COOKIE_AGE = 180 * 24 * 3600

# Application

INSTALLED_APPS = [
    "ratings",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "carsite.middleware.SqliteReconnectMiddleware",
    "carsite.middleware.HealthCheckMiddleware",
    "carsite.middleware.HostAndProxyMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "ratings.accounts.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "carsite.middleware.BodyLimitMiddleware",
    "carsite.middleware.MethodNotAllowedMiddleware",
    "carsite.middleware.DatabaseErrorMiddleware",
    "ratings.accounts.middleware.AccessControlMiddleware",
]
ROOT_URLCONF = "carsite.urls"
WSGI_APPLICATION = "carsite.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [
            (BASE_DIR if _is_checkout else PACKAGE_DIR) / "templates",
            NINJA_DIR / "templates",
        ],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "ratings.accounts.permissions.get_template_context",
            ]
        },
    }
]

# Served directly from the packages, so `collectstatic` is not needed.
STATIC_URL = "/static/"
STATICFILES_DIRS = [NINJA_DIR / "static"]
WHITENOISE_USE_FINDERS = True

# Languages

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("ru", "Русский")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [BASE_DIR / "ratings" / "locale"]
_locale = next(filter(None, map(get_variable, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
COMMAND_LANGUAGE = "ru" if _locale.startswith("ru") else "en"
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "()": "carsite.log_formatters.RedactingFormatter",
            "fmt": "%(asctime)s %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # Its warnings duplicate errors that are reported anyway.
        "psycopg": {"level": "ERROR"},
    },
}

"""Site mode: many users, PostgreSQL, Redis, and any number of web and worker processes."""

from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from jobsite.environment import read_site_environment
from jobsite.settings.base import *  # noqa: F403
from jobsite.settings.base import CACHES, CELERY_BEAT_SCHEDULE, middleware

_given, _faults = read_site_environment()
if _faults:
    raise ImproperlyConfigured("\n".join(_faults))

SITE_MODE = True
DATA_DIR = Path("/nonexistent")  # only the built-in scheduler has files, and a site cannot use it
SECRET_KEY = _given["SECRET_KEY"]
SITE_URL = _given["URL"]
CONNECTIONS = _given["CONNECTIONS"]
AS_USER_PROGRAM = _given["AS_USER_PROGRAM"]
KEEP_DAYS = _given["KEEP_DAYS"]
COMMANDS_PER_MINUTE = _given["COMMANDS_PER_MINUTE"]

_address = urlsplit(SITE_URL)
ALLOWED_HOSTS = [_address.hostname]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _address.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 86400
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    # The prefix keeps a neighbouring host of the same domain from planting a cookie.
    SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "__Host-session", "__Host-csrf"
SESSION_COOKIE_AGE = 7 * 86400
MIDDLEWARE = middleware("jobsite.health.probes", "jobsite.auth.middleware.identify")

LOGIN_URL, LOGIN_REDIRECT_URL, LOGOUT_REDIRECT_URL = "login", "jobs", "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
OIDC = {name.removeprefix("OIDC_").lower(): value for name, value in _given.items() if name.startswith("OIDC_")}
TRUSTED_PROXIES = _given["TRUSTED_PROXIES"]
PROXY_USER_HEADER, PROXY_SECRET = _given["PROXY_USER_HEADER"], _given["PROXY_SECRET"]

DEFAULT_FROM_EMAIL = _given["EMAIL_FROM"]
if SENDS_EMAIL := bool(_given["EMAIL_URL"]):
    _mail = environ.Env.email_url_config(_given["EMAIL_URL"])
    _server = {
        "host": _mail["EMAIL_HOST"],
        "port": _mail["EMAIL_PORT"],
        "username": _mail["EMAIL_HOST_USER"],
        "password": _mail["EMAIL_HOST_PASSWORD"],
        "use_tls": _mail.get("EMAIL_USE_TLS", False),
        "use_ssl": _mail.get("EMAIL_USE_SSL", False),
    }
    MAILERS = {"default": {"BACKEND": _mail["EMAIL_BACKEND"], "OPTIONS": {**_server, "timeout": 20}}}

_database = environ.Env.db_url_config(_given["DATABASE_URL"])
# Live jobs are a small, cached part of a large table. By its defaults, PostgreSQL would read all of it to find them.
_PLANNER = "-c jit=off -c random_page_cost=1.1"
_database["OPTIONS"] = {"connect_timeout": 5, "options": _PLANNER, **_database.get("OPTIONS", {})}
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}

_PATIENCE = {"socket_connect_timeout": 2, "socket_timeout": 5}
CACHES["shared"] = {
    "BACKEND": "django.core.cache.backends.redis.RedisCache",
    "LOCATION": _given["REDIS_URL"],
    "KEY_PREFIX": "whyqueued",
    "OPTIONS": {**_PATIENCE, "serializer": "jobsite.serializer.Serializer"},
}
CELERY_BROKER_URL = _given["REDIS_URL"]
CELERY_BROKER_TRANSPORT_OPTIONS = {**_PATIENCE, "max_retries": 0}
# The database holds what is to be done, so a message that cannot be sent is not worth a wait.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_HIJACK_ROOT_LOGGER = CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_BEAT_SCHEDULE["deliver"] = {"task": "jobs.tasks.deliver_notices", "schedule": 5.0, "options": {"expires": 5}}
CELERY_BEAT_SCHEDULE["tidy"] = {"task": "jobs.tasks.tidy", "schedule": 3600.0, "options": {"expires": 600}}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "jobsite.logs.Formatter", "secrets": _given["secrets"]}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "gunicorn.error": {"handlers": [], "level": "INFO", "propagate": True},
        "gunicorn.access": {"handlers": [], "level": "ERROR"},  # it would hold login codes
        "jobs": {"level": "INFO"},
        "jobsite": {"level": "INFO"},
    },
}

"""What both modes share."""

from pathlib import Path
from typing import Any

from django.utils.csp import CSP
from tzlocal import get_localzone_name

from jobsite.environment import ASSETS

READ_ONLY = False
PRIVATE_PATH = "/"
CONNECTIONS: dict[str, Any] = {}
SENDS_EMAIL = False
KEEP_DAYS: int | None = None
COMMANDS_PER_MINUTE: int | None = None

CSRF_FAILURE_VIEW = "jobs.views.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
X_FRAME_OPTIONS = "DENY"
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}
# Room for the largest script, percent-encoded.
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024**2

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    "jobs",
]
ROOT_URLCONF = "jobsite.urls"
WSGI_APPLICATION = "jobsite.wsgi.application"


def middleware(first: str, login: str) -> list[str]:
    return [
        first,
        "django.middleware.security.SecurityMiddleware",
        "jobs.views.middleware.routine_polls",
        "whitenoise.middleware.WhiteNoiseMiddleware",
        "django.middleware.csp.ContentSecurityPolicyMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        login,
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "django_htmx.middleware.HtmxMiddleware",
        "jobs.views.middleware.viewer",
    ]


TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["jobs.templatetags.portal", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "jobs.views.middleware.chrome",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS: list[Path] = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

# `shared` is seen by every process. Nothing is lost with either.
CACHES: dict[str, Any] = {
    name: {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "LOCATION": name,
        "OPTIONS": {"MAX_ENTRIES": 3000},
    }
    for name in ("default", "shared")
}

USE_I18N = False
TIME_ZONE = "UTC"
# Until a browser has told us its own.
VIEWER_TIME_ZONE = get_localzone_name() or "UTC"

CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "whyqueued"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULE: dict[str, Any] = {"tick": {"task": "jobs.tasks.tick", "schedule": 1.0, "options": {"expires": 5}}}

#!/usr/bin/env python
import os
import sys

from django.core.management import execute_from_command_line

from jobsite import datadir
from jobsite.environment import site_mode

if __name__ == "__main__":
    if not site_mode():
        datadir.prepare(datadir.default_data_dir())
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jobsite.settings")
    execute_from_command_line(sys.argv)

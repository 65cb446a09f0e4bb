"""`context-guru` and `manage.py`."""

import os


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "contextguru.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line()

"""The settings of `manage.py`, which has accounts and /admin/ on one person's machine too.

`context-guru-proxy` does without them there, because `run` waits for it to start.
"""

from contextguru import settings as _server
from contextguru.settings import *  # noqa: F403
from contextguru.settings.hosted import account_settings

WHITENOISE_AUTOREFRESH = True

if not _server.HOSTED.upstreams:
    globals().update(account_settings(vars(_server), hosted=False))
    LOCAL_ADMIN = True

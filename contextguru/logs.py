"""Logs as text or JSON lines. Scrubbing comes last, so that it also covers tracebacks and other libraries' records."""

import json
import logging
import re
import sys
import threading
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from io import TextIOWrapper
from logging.handlers import WatchedFileHandler
from pathlib import Path

from contextguru.options import LogOptions
from proxy.errors import BadOption
from proxy.private_files import create_private

_OUR_PACKAGES = ("contextguru", "proxy", "dashboard", "tenants", "bench")
_CHATTY = ("httpx", "uvicorn", "daphne", "twisted")
_HIDDEN = "[redacted]"
_CREDENTIALS = re.compile(
    r"""
      (?P<query> (?<=\S)\? ) \S+
    | (?P<userinfo> :// ) [^\s/]+ (?=@)
    | (?P<quoted> (?:authorization|api[-_]?key|token|secret|password|cookie) \\?['"] \s*[:,=]\s* b?\\?['"] ) [^'"\n]+
    | (?P<line> (?:authorization|cookie) \s*[:=]\s* ) [^\n]+
    | (?P<named> (?:api[-_]?key|[-_]token|secret|password) \s*[:=]\s* b?['"]? | \btoken= | \bbearer\s+ ) [^\s'",;]+
    | \b (?: sk-[\w-]{8,} | AIza[\w-]{20,} | cg_live_\w+ | eyJ[\w-]{8,}\.[\w.-]+ )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "request"}


class TextFormatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str] = ()) -> None:
        super().__init__()
        self._secrets = secrets

    def scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        return _CREDENTIALS.sub(lambda found: (found[found.lastgroup] if found.lastgroup else "") + _HIDDEN, text)

    def format(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record, '%Y-%m-%d %X')} {record.levelname} {self.scrub(super().format(record))}"


class JsonFormatter(TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {key: self._field(key, value) for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        entry |= {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self.scrub(record.getMessage()),
        }
        if record.exc_info:
            entry["traceback"] = self.scrub(self.formatException(record.exc_info))
        return json.dumps(entry)

    def _field(self, key: str, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        # The name may be all that marks the value as a credential.
        return self.scrub(f"{key}={value}").removeprefix(f"{key}=")


class _PrivateFile(WatchedFileHandler):
    def _open(self) -> TextIOWrapper:
        """Also after a rotation."""
        create_private(Path(self.baseFilename))
        return super()._open()


def configure_logs(options: LogOptions, secrets: Sequence[str] = ()) -> None:
    """`secrets` are hidden wherever they appear, whatever they look like. The list may still grow."""
    as_json = options.cg_log_format == "json" or (options.cg_log_file and not options.cg_log_format)
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    handlers[0].setFormatter(JsonFormatter(secrets) if as_json else TextFormatter(secrets))
    if options.cg_log_file:
        try:
            handlers.append(_PrivateFile(options.cg_log_file.expanduser(), encoding="utf-8"))
        except OSError as error:
            raise BadOption(f"CG_LOG_FILE: {options.cg_log_file}: {error.strerror}") from None
        handlers[-1].setFormatter(JsonFormatter(secrets))

    level = logging.getLevelNamesMapping()[options.cg_log_level.upper()]
    # Other libraries' debug records hold headers and bodies.
    logging.basicConfig(handlers=handlers, level=max(level, logging.INFO))
    for name in _OUR_PACKAGES:
        logging.getLogger(name).setLevel(level)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
    logging.captureWarnings(True)
    # WhiteNoise serves files through a synchronous iterator, which is harmless for files this small.
    warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")


def log_crashes() -> None:
    """Python would print an uncaught exception unscrubbed."""
    log = logging.getLogger(__name__)
    sys.excepthook = lambda kind, error, trace: log.critical("Uncaught exception", exc_info=error)
    threading.excepthook = lambda crash: log.error("Uncaught exception in a thread", exc_info=crash.exc_value)

"""Takes credentials out of text before it is stored. A list of shapes is never complete, so capture is opt-in."""

import hashlib
import re
from functools import lru_cache

import re2

from dashboard.models import NAME_LENGTH

REDACTED = "[REDACTED]"
LOOKAHEAD = 8192
"""Characters searched beyond a cap, so that a credential which straddles it is still recognised."""
_LONGEST_UNRECOGNISED = 512

_TOKENS = (
    r"sk-[\w-]{20,}",  # Anthropic, OpenAI and their imitators
    r"sk-ant-[\w-]{6,}",
    r"cg_live_[A-Za-z0-9]{16,}",
    r"[spr]k_(?:live|test)_\w{10,}",  # Stripe
    r"whsec_[\w+/=]{16,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",  # AWS
    r"AIza[\w-]{30,}",  # Google
    r"ya29\.[\w.-]{20,}",
    r"GOCSPX-[\w-]{20,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    r"github_pat_\w{20,}",
    r"gl(?:pat|dt|rt|ptt|cbt)-[\w.-]{16,}",  # GitLab
    r"(?:xox[a-z]|xapp)-[\w-]{10,}",  # Slack
    r"npm_[A-Za-z0-9]{30,}",
    r"pypi-[\w-]{40,}",
    r"hf_[A-Za-z0-9]{30,}",
    r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}",  # Groq, xAI, Perplexity, Replicate
    r"SG\.[\w-]{16,}\.[\w-]{16,}",  # SendGrid
    r"(?:SK|key-|dapi|shp(?:at|ca|pa|ss)_)[0-9a-fA-F]{32,}",  # Twilio, Mailgun, Databricks, Shopify
    r"do[opr]_v1_[0-9a-f]{40,}",  # DigitalOcean
    r"dckr_pat_[\w-]{20,}",
    r"hv[sbr]\.[\w-]{20,}",  # Vault
    r"(?:glsa_|lin_api_|sntry[su]_|ATATT)[\w=+/-]{30,}",  # Grafana, Linear, Sentry, Atlassian
    r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    r"\d{8,10}:AA[\w-]{30,}",  # Telegram
    r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*",  # JSON Web Token
)
_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|[_.-]pass|[_.-]pwd|secret(?:[_-]?key)?(?:_base)?|token|credentials?|_auth"
    r"|(?:api|access|account|private|signing|encryption|master|license|subscription|client)[_-]?key(?:-data)?)"
)
_QUOTE = r"""\\?["']"""

# Each rule keeps its first group and replaces the rest. RE2 takes linear time, whatever the text.
_RULES = tuple(
    re2.compile(rule.encode())
    for rule in (
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:.*?-----END [A-Z ]*-----|.*)",
        rf"(\b|\\[nrt]|_)(?:{'|'.join(_TOKENS)})",
        rf"""(?i)(authorization(?:{_QUOTE})?[ \t]*[:=][ \t]*(?:{_QUOTE})?(?:[a-z]+ )?)[^\s"'\\\[]{{4,}}""",
        r"(?i)(\bbearer[ \t]+)[\w.~+/=-]{16,}",
        rf"""(?i)(\bcookie(?:{_QUOTE})?:[ \t]*(?:{_QUOTE})?)[\w.-]+=[^\r\n"'\\]+""",
        r"(?i)(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+",
        r"""(?i)([?&](?:key|sig|signature|code|x-amz-signature|x-goog-signature)=)[^\s&"'\\\[]{8,}""",
        rf"""(?i)((?:{_SECRET_NAME}|"auth)(?:{_QUOTE})?[ \t]*(?::=|=>|[:=])[ \t]*{_QUOTE})[^\r\n"']{{3,}}[^\r\n"'\\]""",
        rf"""(?i)({_SECRET_NAME}(?:=|[ \t]+=[ \t]*|:[ \t]*))[^\s"'=&,;\\\[][^\s"'&,;\\]{{5,}}""",
        r"""(?i)(--(?:password|token|api-key|secret)[ \t]+| (?:-u|--user) ["']?[\w.@-]*[a-z][\w.@-]*:)[^\s"'\\]{6,}""",
        r"(?i)(\blogin[ \t]+\S+\s+password[ \t]+|<(?:password|secret|token|apikey)>)[^\s<\\]+",
    )
)
_URL_PASSWORD = re2.compile(rb"(://[^\s/:@]*:)[^\s/]+@")
_ANY_RULE = re2.compile(b"|".join(b"(?:%s)" % rule.pattern for rule in (_URL_PASSWORD, *_RULES)))
"""Most texts match none, and one search says so."""
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def redact(text: str) -> str:
    """Also replaces NUL and lone surrogates, which no database takes."""
    data: bytes = _UNSTORABLE.sub("\ufffd", text).encode()
    if not _ANY_RULE.search(data):
        return data.decode()
    marker = REDACTED.encode()
    data = _URL_PASSWORD.sub(lambda match: match[1] + marker + b"@", data)
    for rule in _RULES:
        data = rule.sub(lambda match: match[1] + marker, data)
    return data.decode()


def capped(text: str, cap: int) -> tuple[str, bool]:
    """The redacted start of a text, at most `cap` bytes long, and whether anything was cut."""
    head = text[: cap + LOOKAHEAD]
    data = redact(head).encode()
    if cut := len(head) < len(text):
        # Redaction shortens, and may so pull the unrecognisable start of a last credential inside the cap.
        data = data[:-_LONGEST_UNRECOGNISED]
    return data[:cap].decode(errors="ignore"), cut or len(data) > cap


def short(text: str) -> str:
    """A name that a client or a provider chose, fit to store. Names that differ stay different."""
    return _short(text) if len(text) <= NAME_LENGTH else _short.__wrapped__(text)


@lru_cache(maxsize=4096)
def _short(text: str) -> str:
    clean = redact(text[: NAME_LENGTH + LOOKAHEAD])
    if clean == text and len(text) <= NAME_LENGTH:
        return text
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
    return f"{clean[: NAME_LENGTH - 10]} #{digest}"

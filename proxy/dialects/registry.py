"""The dialects, by name."""

from proxy.dialects.anthropic import Anthropic
from proxy.dialects.base import Dialect
from proxy.dialects.chat import Chat
from proxy.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Anthropic(), Chat(), Responses())}

"""The dialects, by name and by route."""

from proxy.dialects.anthropic import Anthropic
from proxy.dialects.base import Dialect
from proxy.dialects.chat import Chat
from proxy.dialects.responses import Compaction, Responses

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Anthropic(), Chat(), Responses())}
ROUTES = {(dialect.provider, dialect.path): dialect for dialect in (*DIALECTS.values(), Compaction())}
COUNT_ROUTES = {(each.provider, each.count_path): each for each in DIALECTS.values() if each.count_path}

"""Which model a cloud's id stands for. A profile or a deployment tells only through its replies."""

import threading

from cachetools import LRUCache

from proxy.dialects.conversation import Conversation
from proxy.pipeline.request import Request

_LONGEST = 200


class ModelNames:
    def __init__(self) -> None:
        self._replied: LRUCache[int, str] = LRUCache(4096)
        self._lock = threading.Lock()

    def resolve(self, request: Request, conversation: Conversation, replied: object = None) -> None:
        """Gives the conversation its model's name. `replied` is the model that a reply to it has just named."""
        asked = conversation.asked_model
        key = hash((request.caller.tenant, request.caller.upstream.base_url, request.route.name, asked))
        with self._lock:
            if replied and isinstance(replied, str):
                self._replied[key] = replied[:_LONGEST]
            name = request.route.model_name(request.url, asked, self._replied.get(key, ""))
        conversation.model, conversation.model_is_known = name or asked.rpartition("/")[2], name is not None

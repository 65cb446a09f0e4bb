"""A single question to a model and its answer, with no tools and no stream, in each dialect."""

from typing import Any, Literal, NamedTuple

DialectName = Literal["anthropic", "chat", "responses"]


class Said(NamedTuple):
    text: str
    truncated: bool


def question(dialect: DialectName, *, model: str, system: str, prompt: str, max_tokens: int) -> dict[str, Any]:
    asked = {"role": "user", "content": prompt}
    if dialect == "anthropic":
        return {"model": model, "max_tokens": max_tokens, "system": system, "messages": [asked]}
    if dialect == "chat":
        messages = [{"role": "system", "content": system}, asked]
        return {"model": model, "max_completion_tokens": max_tokens, "messages": messages}
    return {"model": model, "max_output_tokens": max_tokens, "instructions": system, "input": [asked], "store": False}


def said(dialect: DialectName, reply: Any) -> Said:
    """Raises `LookupError`, `TypeError` or `AttributeError` for what is not a reply of this dialect."""
    if dialect == "anthropic":
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        return Said(text, reply.get("stop_reason") in ("max_tokens", "model_context_window_exceeded", "refusal"))
    if dialect == "chat":
        choice = reply["choices"][0]
        text = "".join([choice["message"].get("content") or ""])
        return Said(text, choice.get("finish_reason") in ("length", "content_filter"))
    parts = [part for item in reply["output"] if item["type"] == "message" for part in item["content"]]
    text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    return Said(text, reply.get("status") == "incomplete")

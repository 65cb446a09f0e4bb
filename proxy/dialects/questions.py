"""A single question to a model and its answer, with no tools and no stream, in each dialect."""

from typing import Any, Literal, NamedTuple

from proxy.usage import Usage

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


def billed(dialect: DialectName, reply: Any) -> Usage:
    usage = reply.get("usage") or {}
    if dialect == "anthropic":
        return Usage(
            fresh_input=int(usage.get("input_tokens") or 0),
            cache_read=int(usage.get("cache_read_input_tokens") or 0),
            cache_write=int(usage.get("cache_creation_input_tokens") or 0),
            output_tokens=int(usage.get("output_tokens") or 0),
        )
    prompt, output = ("prompt_tokens", "completion_tokens") if dialect == "chat" else ("input_tokens", "output_tokens")
    details = usage.get(f"{prompt}_details") or {}
    read, write = int(details.get("cached_tokens") or 0), int(details.get("cache_write_tokens") or 0)
    return Usage(int(usage.get(prompt) or 0) - read - write, read, write, 0, int(usage.get(output) or 0))

"""Brings what 0.1.0 kept in `choices.json` and in installations up to date, as it is read."""


def current_strategy(name: str) -> str:
    return "auto" if name in ("5-min-ping", "30-min-ping") else name


def current_variables(stored: dict[str, str]) -> dict[str, str]:
    variables = dict(stored)
    if "CACHE_STRATEGY" in variables:
        variables["CACHE_STRATEGY"] = current_strategy(variables["CACHE_STRATEGY"])
    if variables.pop("CONTEXT_GURU_DEBUG", "").lower() in ("1", "true", "on", "yes"):
        variables["CG_LOG_LEVEL"] = "debug"
    if seconds := variables.pop("CONTEXT_GURU_AGENTDIET_TIMEOUT", ""):
        variables.setdefault("CONTEXT_GURU_LLM_TIMEOUT", seconds)
    return variables

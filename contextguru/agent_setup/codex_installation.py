"""What `install codex` changes in config.toml and .env, and all that is needed to undo it.

Its hooks, and the proxy that they keep running, are an `Installation` in hooks.json beside them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from contextguru.agent_setup import secret_files, toml_text
from contextguru.agent_setup.agents.codex_config import parse_config
from contextguru.agent_setup.installation import backup_of, record_of
from contextguru.json_files import encoded, read_bytes, read_object, replace_file
from proxy.errors import BadOption, GuruError

# Codex fills the names in at each start, so the hosts that a later shell exempts stay exempt.
_EXEMPTION = b'NO_PROXY="127.0.0.1,localhost,::1,${NO_PROXY},${no_proxy}"' + toml_text.MARK.encode()
LOGIN_VARIABLE = "CONTEXT_GURU_LOGIN_TOKEN"
"""Not CONTEXT_GURU_TOKEN, since .env would beat the one that `run` sets for another proxy."""
_LOGIN_LINE = re.compile(rf"^{LOGIN_VARIABLE}=.*\n?".encode(), re.MULTILINE)
_OUR_PROVIDER = "model_providers.context-guru"
_FOR_OLD_SESSIONS = f"""
# To resume a session that began behind context-guru: -c model_provider=context-guru. With no address, it is OpenAI.
[{_OUR_PROVIDER}]
name = "OpenAI"
requires_openai_auth = true
"""


@dataclass(kw_only=True)
class CodexConfigChange:
    config: Path
    values: dict[str, object] = field(default_factory=dict)
    """Ours, by dotted key."""
    is_suspended: bool = False
    made: list[str] = field(default_factory=list)
    """The names of the files that were not there."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        config = folder / "config.toml"
        try:
            return cls(config=config, **read_object(record_of(config)))
        except TypeError:
            raise BadOption(f"{record_of(config)} is damaged; delete it, and uninstall again") from None

    @property
    def dotenv(self) -> Path:
        return self.config.with_name(".env")

    def without_us(self) -> str:
        """The file as it would be had we never touched it, later edits kept."""
        text, original = _text(self.config), _text(backup_of(self.config))
        if not self.values:
            # The record was deleted, but a dead URL must still go.
            return toml_text.without_added(text)
        for key in [key for key, value in self.values.items() if toml_text.value_at(text, key) == value]:
            if before := toml_text.literal_at(original, key):
                text = toml_text.with_literal(text, key, before) or text
            else:
                text = toml_text.without_added(text, key)
        return text

    def with_values(self, values: dict[str, object]) -> str:
        text = self.without_us()
        for key, value in values.items():
            if not (text := toml_text.with_literal(text, key, toml_text.literal(value)) or ""):
                raise BadOption(f"{self.config}: {key} cannot be added; write its table under a [header] of its own")
        return text

    def write(self, values: dict[str, object]) -> None:
        """Takes the place of any earlier change."""
        original, changed = self.without_us(), self.with_values(values)
        self.made += [path.name for path in (self.config, self.dotenv) if not path.exists()]
        self.values, self.is_suspended = values, False
        replace_file(backup_of(self.config), original.encode())
        self._write_record()
        if _EXEMPTION not in (own := read_bytes(self.dotenv) or b""):
            replace_file(self.dotenv, own + b"\n" + _EXEMPTION + b"\n")
        replace_file(self.config, changed.encode())

    def set_token(self, token: str) -> None:
        """An empty one takes it out."""
        own = read_bytes(self.dotenv) or b""
        content = _LOGIN_LINE.sub(b"", own)
        if token:
            secret_files.protect(self.dotenv)
            content = content.removesuffix(b"\n") + f"\n{LOGIN_VARIABLE}={token}{toml_text.MARK}\n".encode()
        if content != own:
            replace_file(self.dotenv, content)
        if not token:
            secret_files.unprotect(self.dotenv)

    def suspend(self) -> None:
        """Taking the address out, unlike writing the provider's, suits every kind of login."""
        if not self.is_suspended:
            replace_file(self.config, self.without_us().encode())
            self.is_suspended = True
            self._write_record()

    def resume(self) -> None:
        """What the user has put in place of our values since is theirs."""
        now, original = _text(self.config), _text(backup_of(self.config))
        if all(toml_text.value_at(now, key) == toml_text.value_at(original, key) for key in self.values):
            self.write(self.values)
        else:
            self.is_suspended = False
            self._write_record()

    def undo(self) -> bool:
        """Returns whether there was anything to undo."""
        config = self.without_us()
        if "model_provider" in self.values and toml_text.value_at(config, _OUR_PROVIDER) is None:
            config += _FOR_OLD_SESSIONS
        self.set_token("")
        own = (read_bytes(self.dotenv) or b"").replace(b"\n" + _EXEMPTION + b"\n", b"\n" + _EXEMPTION)
        before, _, after = own.partition(b"\n" + _EXEMPTION)
        parting = b"\n" if before and after and not before.endswith(b"\n") else b""
        restored = {self.config: config.encode(), self.dotenv: before + parting + after}
        changed = [path for path, content in restored.items() if content != (read_bytes(path) or b"")]
        for path in changed:
            replace_file(path, restored[path])
        with _removing():
            for path in [path for path, content in restored.items() if path.name in self.made and not content]:
                path.resolve().unlink(missing_ok=True)
            record_of(self.config).unlink(missing_ok=True)
            backup_of(self.config).unlink(missing_ok=True)
        return bool(changed or self.values)

    def _write_record(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name != "config"}
        replace_file(record_of(self.config), encoded(record))


@contextmanager
def _removing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GuruError(f"cannot remove {error.filename}: {error.strerror}") from None


def _text(path: Path) -> str:
    """Raises unless it is TOML."""
    parse_config(content := read_bytes(path) or b"", path)
    return content.decode()

"""The hosted service's options."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, SecretStr, model_validator

from proxy.options import CommaList, EnvironmentOnly, Options, Secret

LONGEST_TOKEN_DAYS = 3650
_Domain = Annotated[str, AfterValidator(lambda text: text.lower().lstrip("@.")), Field(pattern=r"^[\w.-]+$")]
_Registration = Annotated[Literal["open", "invite", "closed"], BeforeValidator(str.lower)]


class HostedOptions(Options):
    upstreams: Path | None = None
    """A YAML file of named upstreams. It switches the hosted service on, and with it the dashboard."""
    control_db: Path | None = None
    """The accounts database. By default it is in the data directory."""
    manager_email: Annotated[str, AfterValidator(str.lower)] = ""
    """Whoever registers and verifies this address is a manager."""
    register_domains: Annotated[tuple[_Domain, ...], CommaList] = ()
    """Only addresses in these domains, or their subdomains, may register."""
    tenant_rpm: NonNegativeInt = 0
    """Requests that one account may send in a minute; 0 is no limit."""
    tenant_concurrent: NonNegativeInt = 0
    """Requests that one account may have under way; 0 is no limit."""
    token_max_days: Annotated[int, Field(ge=0, le=LONGEST_TOKEN_DAYS)] = 0
    """The longest that a new token lasts; 0 is no limit. Tokens that exist keep their lifetime."""
    metrics_token: SecretStr | None = None
    """In a hosted service, opens /metrics to a caller off this machine, as a bearer token. Prefer the variable."""
    cg_register: Annotated[_Registration | None, EnvironmentOnly] = None
    """Who may register. Unset: open with --register-domains or on loopback alone, and otherwise closed."""
    cg_register_code: Secret = None
    """The code that `invite` asks for."""
    cg_default_anthropic_upstream: Annotated[str, EnvironmentOnly] = ""
    """The upstream that new accounts get. Unset: the file's first of that dialect."""
    cg_default_openai_upstream: Annotated[str, EnvironmentOnly] = ""
    """The same for the OpenAI dialect."""

    @model_validator(mode="after")
    def _invite_has_a_code(self) -> Self:
        if self.cg_register == "invite" and not self.cg_register_code:
            raise ValueError("CG_REGISTER=invite needs CG_REGISTER_CODE")
        return self

    @property
    def anyone_may_register(self) -> bool:
        return self.cg_register in (None, "open") and not self.register_domains


class MailOptions(Options):
    cg_smtp_host: Annotated[str, EnvironmentOnly] = ""
    """The server that takes a hosted service's mail."""
    cg_smtp_port: Annotated[int, Field(ge=1, le=65535), EnvironmentOnly] = 25
    """Its port. 465 is TLS from the start; on any other, STARTTLS is used if offered."""
    cg_smtp_from: Annotated[str, EnvironmentOnly] = "context-guru@localhost"
    """The sender."""
    cg_smtp_helo: Annotated[str, EnvironmentOnly] = ""
    """The name to greet it with. Unset: this machine's."""
    cg_smtp_user: Annotated[str, EnvironmentOnly] = ""
    """The user, if it wants one."""
    cg_smtp_password: Secret = None
    """That user's password."""
    cg_smtp_insecure: Annotated[bool, EnvironmentOnly] = False
    """Do not check its certificate, and send the password even without TLS."""
    cg_mail_dev_sink: Annotated[str, EnvironmentOnly] = ""
    """With no CG_SMTP_HOST: `log`, or a file that gets the mail. For development."""

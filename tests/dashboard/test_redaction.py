import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.models import NAME_LENGTH
from dashboard.redaction import REDACTED, capped, redact, short

# Built from parts, so that secret scanners leave this file alone.
BODY = "Zq7Kx2Lm9Pw4Rt6Vb8Nc3Hd5Jf1Gs0Ya" * 3
HEX = "9f3a7c1e" * 8
SHAPES = {
    "anthropic": ("sk-ant-api03-{}", BODY),
    "openai": ("sk-proj-{}", BODY[:48]),
    "our own token": ("cg_live_{}", BODY[:26]),
    "stripe": ("sk_live_{}", BODY[:24]),
    "stripe webhook": ("whsec_{}", BODY[:32]),
    "aws id": ("AKIA{}", BODY[:16].upper()),
    "aws secret": ("aws_secret_access_key = {}", BODY[:20] + "/+" + BODY[:18]),
    "aws signed url": ("https://b.example.com/o?X-Amz-Signature={}&x=1", HEX),
    "azure connection": ("AccountName=a;AccountKey={}==;Suffix=x", BODY),
    "azure sas": ("https://a.example.com/c?sv=1&sig={}", BODY[:40]),
    "google key": ("AIza{}", BODY[:35]),
    "google oauth": ("ya29.{}", BODY),
    "github": ("ghp_{}", BODY[:36]),
    "github fine-grained": ("github_pat_{}", BODY[:82]),
    "gitlab": ("glpat-{}", BODY[:20]),
    "slack": ("xoxb-1234567890-{}", BODY[:24]),
    "slack webhook": ("https://hooks.slack.com/services/T0/B0/{}", BODY[:24]),
    "npm": ("npm_{}", BODY[:36]),
    "npmrc": ("//registry.example.com/:_authToken={}", BODY[:20]),
    "pypi": ("pypi-{}", BODY),
    "hugging face": ("hf_{}", BODY[:34]),
    "sendgrid": ("SG.{0}.{0}", BODY[:22]),
    "twilio": ("SK{}", HEX[:32]),
    "digitalocean": ("dop_v1_{}", HEX),
    "vault": ("hvs.{}", BODY[:24]),
    "telegram": ("123456789:AA{}", BODY[:33]),
    "jwt": ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", BODY[:43]),
    "pem": ("-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n-----END RSA PRIVATE KEY-----", BODY),
    "bearer": ("Authorization: Bearer {}", BODY[:12]),
    "basic": ("> authorization: Basic {}==", BODY[:22]),
    "header in json": ('{{"Authorization": "Token {}"}}', BODY[:20]),
    "api key header": ("x-api-key: {}", BODY[:20]),
    "cookie": ("Set-Cookie: sid={}; HttpOnly", BODY[:20]),
    "database url": ("postgres://app:{}@db.example.com/app", "p@ss:" + BODY[:8]),
    "redis url": ("redis://:{}@cache.example.com", BODY[:8]),
    "dotenv": ("export DB_PASSWORD={}", BODY[:10]),
    "quoted phrase": ("password = '{}'", "correct horse battery"),
    "yaml": ("  client_secret: {}", BODY[:16]),
    "django": ('SECRET_KEY = "{}"', "a$b(c" + BODY[:20]),
    "docker config": ('{{"auth": "{}"}}', BODY[:28]),
    "kubeconfig": ("client-key-data: {}", BODY),
    "query string": ("GET /v1/models?key={}", BODY[:20]),
    "flag": ("mysql --password {}", BODY[:10]),
    "curl user": ("curl -u admin:{} https://example.com", BODY[:10]),
    "netrc": ("machine example.com login me password {}", BODY[:10]),
    "xml": ("<password>{}</password>", BODY[:10]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_credential_is_removed_and_the_lines_around_it_stay(shape):
    template, secret = SHAPES[shape]
    text = f"first line\n{template.format(secret)}\nlast line"

    for written in (text, json.dumps({"output": text})):
        clean = redact(written)

        assert secret[:6] not in clean
        assert secret[-6:] not in clean
        assert REDACTED in clean
        assert "first line" in clean
        assert "last line" in clean


@pytest.mark.parametrize(
    "text",
    [
        "commit 9f3a7c1e9f3a7c1e9f3a7c1e9f3a7c1e9f3a7c1e",
        "0b6c2f0e-3f0a-4c57-9d0e-6f1b8a1f2c3d",
        "max_tokens: 4096, input_tokens=1234567",
        "if password == expected_value:",
        "https://example.com:8443/task-management-dashboard-overview",
        "src/auth/token.py:120:def refresh(token):",
        "docker run -u 1000:100000 image",
        "naïve café ✓ 日本語",
    ],
)
def test_ordinary_output_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize("cap", range(90, 150, 7))
def test_a_credential_that_straddles_the_cap_leaves_no_start(cap):
    kept, cut = capped("x " * 50 + "ghp_" + BODY[:36] + " y" * 20_000, cap)

    assert cut
    assert "ghp_" not in kept


def test_a_private_key_with_no_end_is_removed():
    assert BODY[:8] not in redact("-----BEGIN OPENSSH PRIVATE" + f" KEY-----\n{BODY}")


@given(st.text(st.characters(), max_size=300), st.integers(1, 200))
def test_any_text_is_stored_as_valid_utf8_within_its_cap(text, cap):
    kept, _ = capped(text + "\0\ud83d", cap)

    assert len(kept.encode()) <= cap
    assert "\0" not in kept


def test_names_that_differ_only_in_what_is_removed_stay_different():
    names = ["s" * 500 + "1", "s" * 500 + "2", "a\0", "a\ud83d", f"sk-{BODY[:30]}", f"sk-{BODY[1:31]}"]

    stored = {short(name) for name in names}

    assert len(stored) == len(names)
    assert all(len(name) <= NAME_LENGTH and BODY[5:15] not in name for name in stored)

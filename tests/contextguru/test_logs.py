import json
import logging
import subprocess
import sys

import pytest

from contextguru.logs import JsonFormatter, TextFormatter
from contextguru.options import secrets_in
from tests.support.product import wait_until

KEY = "PLANTED0123456789"
LEAKS = [
    f"GET /v1/models?x=1&anything={KEY} 200",
    f'GET /v1/models?x="&anything={KEY} 200',
    f"cannot reach https://user:p@{KEY}@proxy.test/",
    f"Authorization: Basic {KEY}",
    f"sent Bearer {KEY}",
    f"x-api-key: {KEY}",
    f"Cookie: theme=dark; sessionid={KEY}",
    str({"x-goog-api-key": KEY}),
    str([(b"authorization", f"Bearer {KEY}".encode())]),
    json.dumps(json.dumps({"x-context-guru-token": KEY})),
    f"invalid key sk-ant-api03-{KEY}",
    f"unknown cg_live_{KEY}",
    "the configured one, hunter2hunter2",
]


@pytest.mark.parametrize("formatter", [TextFormatter, JsonFormatter])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_credential_is_scrubbed_from_message_fields_and_traceback(formatter, leak):
    try:
        raise ValueError(leak)
    except ValueError:
        fields = {"msg": "failed: %s", "args": (leak,), "exc_info": sys.exc_info(), "detail": leak, "api_key": KEY}
    line = formatter(secrets_in({"PROXY_TOKEN": "hunter2hunter2"})).format(logging.makeLogRecord(fields))

    assert "ValueError" in line
    assert KEY not in line
    assert "hunter2" not in line


def test_ordinary_text_is_left_alone():
    text = "task-runner saved input_tokens=120, max_tokens: 5 on http://127.0.0.1:4000/v1. Why? See the token count."
    assert TextFormatter().scrub(text) == text


def test_a_key_in_a_failing_request_reaches_no_log(served):
    for path in ("/anthropic/v1/messages", "/openai/v1/models", f"/nowhere/sk-{KEY}"):
        served.http.post(path, params={"k": KEY}, headers={"x-api-key": KEY}, json={"model": "x", "messages": []})
    copy = served.home / "log.jsonl"
    wait_until(lambda: "/nowhere/[redacted]" in copy.read_text())

    assert "WARNING Not Found: /nowhere/[redacted]" in served.log
    assert KEY not in served.log + copy.read_text()
    entries = [json.loads(line) for line in copy.read_text().splitlines()]
    assert all(entry.keys() >= {"time", "level", "logger", "message"} for entry in entries)


def test_a_hosted_services_own_upstream_key_is_hidden_whatever_it_looks_like(tmp_path):
    upstream = "{name: a, dialect: anthropic, base_url: 'http://127.0.0.1:9', key_env: OURS}"
    (file := tmp_path / "upstreams.yaml").write_text(f"upstreams: [{upstream}]")
    environ = {"HOME": str(tmp_path), "UPSTREAMS": str(file), "CG_REGISTER": "closed", "OURS": "plainwords"}
    script = "import logging; from contextguru.startup import set_up; set_up(); logging.warning('saw plainwords')"
    environ["DJANGO_SETTINGS_MODULE"] = "contextguru.settings"
    done = subprocess.run([sys.executable, "-B", "-c", script], env=environ, capture_output=True, text=True)
    assert "saw [redacted]" in done.stderr

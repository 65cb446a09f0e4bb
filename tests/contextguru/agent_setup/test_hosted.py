import json

from tests.support.hosted import Hosted


def test_a_token_runs_chooses_installs_and_reads_its_own_figures_on_a_hosted_proxy(newcomer, gateway):
    with Hosted(upstream=gateway.url) as service:
        ada, other = service.register(), service.register()
        other.ask()
        user, url = newcomer, ("--url", service.url)
        assert "CONTEXT_GURU_TOKEN" in user.guru("run", *url, "agent").stderr

        user.env["CONTEXT_GURU_TOKEN"] = ada.token
        done = user.guru("run", *url, "--preset", "safe", "--", "claude", "ask")
        assert "1 request, cost" in done.stderr
        assert (ada.requests(1)[0]["preset"], other.get("adapt")["preset"] == "safe") == ("safe", False)
        assert "export ANTHROPIC_CUSTOM_HEADERS" in user.guru("install", *url).stderr

        user.env["ANTHROPIC_CUSTOM_HEADERS"] = f"x-context-guru-token: {user.env.pop('CONTEXT_GURU_TOKEN')}"
        user.guru("install", *url)
        assert "hooks" not in json.loads(user.settings.read_bytes())
        assert not [content for content in user.files().values() if content and ada.token.encode() in content]
        status = user.json("status")
        assert (status["hosted"], status["routed"], status["total"]["requests"]) == (True, True, 1)
        assert user.json("adapt", "compaction", "revert")["current"] != "safe"
        assert user.proxies() == []

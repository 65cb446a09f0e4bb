import os
import subprocess
from pathlib import Path

from bench.simulator.errand import next_step
from bench.simulator.exchange import Request, encode

SCRIPT = Path(__file__).parents[2] / "scripts" / "cc-demo.sh"


def test_without_claude_code_the_demo_says_how_to_install_it(tmp_path):
    env = {"PATH": os.environ["PATH"], "CLAUDE": str(tmp_path / "claude")}
    ended = subprocess.run([SCRIPT], env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert "Claude Code is not installed" in ended.stderr


def test_the_simulated_models_edit_fits_the_bug_that_the_script_plants(tmp_path):
    body = {"tools": [{}], "messages": [{"role": "assistant"}] * 2}
    edit = next_step(tmp_path, Request("/v1/messages", encode(body)))
    assert SCRIPT.read_text().count(edit.input["old_string"]) == 1

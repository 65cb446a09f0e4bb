#!/usr/bin/env bash
# Makes a tiny repository, starts the proxy, and has the real Claude Code mend one bug through it.
#
# With ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, the task goes to ANTHROPIC_BASE_URL (by default Anthropic) and is
# billed. With neither, it goes to the simulated provider. Your own settings and data are left alone.
#
#   PORT     the proxy's port (4000)
#   PRESET   (economy)
#   CLAUDE   the Claude Code program (claude)
#   KEEP     1 keeps the dashboard up until Ctrl-C, 0 ends with the task (1 in a terminal)
set -euo pipefail

fail() { echo "cc-demo: $*" >&2; exit 1; }

claude=$(command -v "${CLAUDE:-claude}") || fail "Claude Code is not installed: npm install -g @anthropic-ai/claude-code"
root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/.venv/bin
[ -x "$bin/context-guru-proxy" ] || bin=$(dirname "$(command -v context-guru-proxy || echo /nowhere/x)")
[ -x "$bin/context-guru-proxy" ] || fail "context-guru is not installed: run 'uv sync' in $root"
proxy=http://127.0.0.1:${PORT:-4000}

work=$(cd "$(mktemp -d)" && pwd -P)
servers=()
finish() {
    for pid in ${servers[@]+"${servers[@]}"}; do kill "$pid" 2>/dev/null && wait "$pid" 2>/dev/null || true; done
    rm -rf "$work"
}
trap finish EXIT
trap 'exit 130' INT TERM

# await_line TEXT LOG: until the newest server has written the text.
await_line() {
    until grep -qs "$1" "$2"; do
        kill -0 "${servers[0]}" 2>/dev/null || fail "a server did not start: $(cat "$2")"
        sleep 0.2
    done
}

mkdir "$work/shop" "$work/home"
git init -q "$work/shop"
cat >"$work/shop/cart.py" <<'PYTHON'
def total(items):
    """The price in cents of a list of (price, quantity) pairs."""
    return sum(price + quantity for price, quantity in items)
PYTHON
{
    printf 'import unittest\n\nfrom cart import total\n\n\nclass Total(unittest.TestCase):'
    for quantity in $(seq 1 40); do
        printf '\n    def test_%d_of_a_kind(self):\n' "$quantity"
        printf '        self.assertEqual(total([(250, %d)]), %d)\n' "$quantity" $((250 * quantity))
    done
} >"$work/shop/test_cart.py"

if [ -n "${ANTHROPIC_API_KEY:-}${ANTHROPIC_AUTH_TOKEN:-}" ]; then
    upstream=${ANTHROPIC_BASE_URL:-https://api.anthropic.com} simulated=off
    echo "The task goes to your own upstream, and is billed."
else
    "$bin/python" -m bench.simulator.errand "$work/shop" >"$work/provider.log" 2>&1 &
    servers=($!)
    await_line '^http://' "$work/provider.log"
    upstream=$(grep '^http://' "$work/provider.log") simulated=on
    export ANTHROPIC_API_KEY=sk-simulated
    echo "No key is set, so the provider is simulated. Claude Code and the proxy are real."
fi

# Either variable would send the demo's records to a real database.
env -u DATABASE_URL -u DASHBOARD_DB DASHBOARD_SIMULATED=$simulated "$bin/context-guru-proxy" \
    --listen "${proxy#http://}" --data-dir "$work/data" --preset "${PRESET:-economy}" --dashboard --dashboard-content \
    --anthropic-upstream "$upstream" --openai-upstream "$upstream" >"$work/proxy.log" 2>&1 &
servers=($! ${servers[@]+"${servers[@]}"})
await_line /dashboard/ "$work/proxy.log"

cd "$work/shop"
echo "The tests fail. Run them with 'python3 -m unittest -v', fix cart.py, and run them again." |
    env -u CLAUDE_CONFIG_DIR HOME="$work/home" ANTHROPIC_BASE_URL="$proxy/anthropic" NO_PROXY=127.0.0.1 \
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DISABLE_ERROR_REPORTING=1 DISABLE_AUTOUPDATER=1 \
        "$claude" -p --allowedTools 'Read,Edit,Bash(python3 -m unittest:*)' || fail "Claude Code did not finish the task"
"$bin/python" -B -m unittest -q 2>/dev/null || fail "the tests still fail"

"$bin/python" - "$proxy" <<'PYTHON'
import sys
import time

import httpx

time.sleep(2)  # The dashboard writes in batches.
stats = httpx.get(f"{sys.argv[1]}/api/stats", trust_env=False, timeout=30).json()
spent, saved = (f"${usd:.4f}" if usd is not None else "unknown" for usd in (stats["spent_usd"], stats["total_saved_usd"]))
print(f"\nThe tests pass. Requests: {stats['requests']}. Spent: {spent}. Saved, by estimate: {saved}.")
PYTHON

if [ "${KEEP:-$([ -t 1 ] && echo 1 || echo 0)}" = 1 ]; then
    echo "Open $proxy/dashboard/#sessions and click the session. Ctrl-C ends the demo and deletes its data."
    wait "${servers[0]}"
fi

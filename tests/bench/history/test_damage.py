"""One value of a sound file is replaced or removed at random. The commands go on, and count the rest."""

import copy
import gzip
import json
import random
from dataclasses import replace

import pytest

from bench.simulator.replies import Text
from bench.simulator.stories.codebase import Codebase
from bench.simulator.stories.writers import ClaudeCodeWriter, CodexWriter
from contextguru.cli import replay
from tests.support.product import Product
from tests.support.transcripts import START, billed, write_corpus_file, write_lines, write_transcript

GONE = object()
ODD = [GONE, None, True, -1, 10**30, 1e308, "", "x", "\ud83d", "\0", "0001-01-01", "9999-12-31T23:59:59-23:00"]
ODD += [[], [None], [[]], [{}], {}, {"type": "text"}, {"type": []}]
FILES = 120
ROUTES = ("series", "sessions?format=csv", "requests?format=csv", "facets", "spend/explain", "tools", "kvcache")


def conversation(kind, model):
    writer = kind(Codebase("storefront"), random.Random(0), model, START)
    writer.ask("Does it build?")
    writer.run("Let me see.", "make", "Nothing to be done.")
    writer.reply(Text("It does."))
    return billed(writer.conversation)


def places(value):
    for key, inner in enumerate(value) if isinstance(value, list) else value.items():
        yield value, key
        if isinstance(inner, list | dict):
            yield from places(inner)


def damaged(value, chance):
    value = copy.deepcopy(value)
    holder, key = chance.choice(list(places(value)))
    if (odd := chance.choice(ODD)) is GONE:
        del holder[key]
    else:
        holder[key] = odd
    return value


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("damaged"), random.Random(1)
    sound = conversation(ClaudeCodeWriter, "claude-sonnet-5"), conversation(CodexWriter, "gpt-5.5")
    for number in range(FILES):
        one = sound[number % 2]
        # Codex's requests are told apart by their usage.
        turns = [
            replace(turn, billed=replace(turn.billed, usage=replace(turn.usage, fresh_input=number)))
            for turn in one.turns
        ]
        one = replace(one, session=f"s{number}", turns=turns, system="Be brief.", tools=[])
        if number % 3:
            path = write_transcript(folder / f"{number}.jsonl", one)
            write_lines(path, damaged([json.loads(line) for line in path.read_text().splitlines()], chance))
        else:
            path = write_corpus_file(folder / f"{number}.json.gz", one)
            document = damaged(json.loads(gzip.decompress(path.read_bytes())), chance)
            path.write_bytes(gzip.compress(json.dumps(document).encode()))
    return folder


def test_replay_goes_on(folder, capsys):
    replay.main([str(folder), "--preset", "economy", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["files"] == FILES < report["requests"]
    assert report["skipped"]["broken_lines"] > 0


def test_import_goes_on_and_the_dashboard_shows_its_rows(folder, provider):
    with Product("--dashboard", "--dashboard-retention", "0", upstream=provider.url) as product:
        done = product.run("context-guru", "import", folder, "--data-dir", product.data_dir)
        assert done.returncode == 0, done.stderr
        assert product.get("/api/stats")["imported_requests"] > FILES
        for route in ROUTES:
            assert product.http.get(f"/api/{route}").status_code == 200, route

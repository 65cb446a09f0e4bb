import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.calls import Call, Source
from proxy.components.text.embedded import embedded_output
from tests.support.reducing import bash, read


@pytest.mark.parametrize(
    "command",
    [
        "cat a.py",
        "wc -l a.py && sed -n 1,60p b.py",
        "cd src; /usr/bin/head -n 40 'my file.py' 2>/dev/null",
        "tail -n +20 a.py 2>&1",
        "nl -ba a.py | sed -n '1,60p'",
        "git -C repo show HEAD~1:src/a.py | head -50",
        "awk 'NR>=10 && NR<=20' a.py",
        'grep -n "" a.py',
        "cat < a.py",
        "echo start\ncat a.py # don't stop\n",
        'for f in *.py; do echo "== $f"; cat "$f"; done',
        "ls *.py | xargs cat",
        r"find . -name '*.py' -exec cat {} \;",
        "LC_ALL=C sudo -u app cat /etc/app.conf",
        "bash -lc \"cd src && sed -n '1,9p' a.py\"",
        "docker exec app sh -c 'cat /app/a.py'",
        "ssh build 'cat a.py'",
        r"Get-Content C:\src\a.ps1 | Select-Object -First 40",
        "python -c \"print(open('a.py').read())\"",
        "cat > new.py <<'EOF'\nit's = 1\nEOF\ncat new.py",
        "(cd src && cat a.py) || true",
        "git -c core.pager=cat --git-dir .git --no-pager show main:a.py",
        "sudo -u git -H git -C /srv show :2:a.py",
        "docker exec node cat a.py",
        "docker compose exec -T web /bin/cat a.py",
        "kubectl exec pod -c app -- head -n 9 a.py",
        "timeout 5 env -i A=1 nice cat -A a.py",
        "uv run --no-sync cat a.py",
        "poetry run python3.12 -m json.tool a.json",
        "uv run python -c 'print(open(\"a\").read())'",
        "mise x -- bat -p -r 1:9 a.py",
        "ssh -p 22 git sudo cat a.py",
        "su app -c 'cat a.py'",
        "vagrant ssh -c 'cd app && cat a.py'",
        "echo secret | sudo -S cat a.py",
        "sh -c 'cat \"$1\"' _ a.py",
        "jq . a.json",
        "jq -S .scripts < a.json",
        "cat a.json | jq .",
        "cat a.json | python -m json.tool",
        "yq . a.yaml",
        "zcat a.gz | head",
        "gzip -dc a.gz",
        "cat a.gz | gunzip",
        "unzip -p a.zip a.py",
        "tar -xzOf a.tgz a.py",
        "tar xOf a.tar a.py",
        "hg cat -r 3 a.py",
        "aws s3 cp s3://b/a.py -",
        "dd if=a.py bs=1 count=90",
        "gh api repos/o/r/contents/a.py --jq .content | base64 -d",
        "curl -s file:///src/a.py",
        "tail -F 2024",
        "sed --expression=1,9p a.py",
        "tr -d x < a.py",
        'echo "$(cat a.py)"',
        'echo "$(<a.py)"',
        'while read -r l; do echo "$l"; done < a.py',
        "powershell.exe -NoProfile -Command Get-Content -Raw a.ps1",
        "pwsh -c '(gc a.ps1)[0..9]'",
        "$lines = Get-Content a.ps1; $lines[3..9]",
        "$c=Get-Content a.ps1; $c",
        "Get-Content a.ps1 | ForEach-Object { $_ }",
        "[IO.File]::ReadAllText('a.ps1')",
        "cmd /c type a.bat",
    ],
)
def test_a_file_read_is_known_however_the_shell_makes_it(command):
    assert bash(command).source is Source.FILE_READ


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q 2>&1 | tail -n 50",
        "go test ./... | head -40",
        "cat a.py | grep total",
        "cat a.py > b.py",
        "cat <<'EOF' > run.sh\ncat secrets.txt\nEOF\nsh run.sh",
        'git commit -m "$(cat <<EOF\nhead of the list\nEOF\n)"',
        "sed -i.bak 's/a/b/' a.py && make",
        "echo 'cat a.py'",
        "git show HEAD --format=%H:%s",
        "find . -type f -name '*.py'",
        "grep -rn total src",
        "curl -s localhost/items | jq .",
        "uv run pytest -k 'head or tail' | tail -n 5",
        "git -c color.ui=never log -3",
        "unzip -l a.zip",
        "tar -xzf a.tgz",
        "gzip a.log",
        "sqlite3 a.db < query.sql",
        "npm run type",
        "sudo make install",
        "",
    ],
)
def test_other_commands_are_not_file_reads(command):
    assert bash(command).source is Source.OTHER


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Read", {"file_path": "a.py"}),
        ("read", {"filePath": "a.py"}),
        ("str_replace_editor", {"command": "view", "path": "a.py"}),
        ("open", {"path": "a.py"}),
        ("mcp__filesystem__read_text_file", {"path": "a.py"}),
        ("github_get_file_contents", {"path": "a.py"}),
        ("exec_command", {"cmd": "sed -n '1,40p' a.py"}),
        ("shell", {"command": ["bash", "-lc", "cat a.py"]}),
        ("shell", {"command": ["cat", "a.py"]}),
        ("local_shell", {"action": {"command": ["cat", "a.py"]}}),
        ("exec", {"input": 'text(await tools.exec_command({cmd:"sed -n \'1,9p\' \\"a.py\\""}))'}),
        ("exec", {"input": "for (const cmd of ['ls', `cat a.py`]) text(await tools.exec_command({cmd}))"}),
    ],
)
def test_each_agent_s_read_is_known_with_its_path(name, arguments):
    call = Call("c", name, arguments)
    assert (call.source, call.path) == (Source.FILE_READ, "a.py")


def test_a_read_tool_called_from_javascript_is_a_file_read():
    assert Call("c", "exec", {"input": "await tools.mcp__fs__read_file({path:'a'})"}).source is Source.FILE_READ


@pytest.mark.parametrize(
    "call",
    [*(Call("c", name, {}) for name in ("Skill", "Agent", "task", "wait_agent")), bash("cat skills/pdf/SKILL.md")],
)
def test_skills_and_reports_of_sub_agents_are_instructions(call):
    assert call.source is Source.INSTRUCTIONS


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"cargo test 2>&1 | {picker}"
            for picker in ("grep ok", "rg ok | sort", "awk '/ok/'", "head -40", "jq .name")
        ),
        "bash -lc 'go test -v ./... | tee log | sed -n /RUN/p'",
        "(make; make test) 2>&1 | Select-String ok",
        "npm publish --dry-run",
        "kubectl apply --dry-run=client -f a.yaml",
        "uv run pytest --co -q",
        "sudo make -Bn install",
        "git -C shop clean -fdxn",
        "terraform plan -out next",
        "ansible-playbook site.yml --check",
        "cat build.log | grep ok",
    ],
)
def test_lines_that_were_asked_for_are_known(command):
    assert bash(command).picks_lines


@pytest.mark.parametrize(
    "command", ["go test -v 2>&1 | tee log", "ls | sort > names; make -j4", "pytest -n 4", "git clean -fd"]
)
def test_a_program_s_whole_output_is_not_picked(command):
    assert not bash(command).picks_lines


def test_only_a_tool_s_own_numbers_count_as_a_gutter():
    assert [bash(command).numbers_lines for command in ("cat -n a", "nl -ba a | head", "cat a", "nl a; cat b")] == [
        *(True, True, False, False)
    ]


def test_a_label_is_one_short_line_that_tells_calls_apart():
    assert read("/a.py", offset=5, limit=9).label == "Read /a.py offset=5 limit=9"
    assert read("/deep" * 40 + "/a.py").label.endswith("deep/a.py")
    assert Call("c", "get_user", {"id": 7}).label == "get_user 7"
    assert bash(f"cd {'/deep' * 40} && make\n  test").label == "Bash make test"


_SHELL = st.lists(st.sampled_from([*"'\"\\|&;<>()`#\n -", "cat", "<<E", "E", "sh", "env", "xargs", "git"])).map("".join)
_VALUES = st.recursive(st.none() | st.integers() | _SHELL, st.lists, max_leaves=4)


@given(
    st.sampled_from(["Bash", "exec", "Read"]), st.dictionaries(st.sampled_from(["command", "input", "path"]), _VALUES)
)
def test_any_arguments_give_a_source_and_a_label(name, arguments):
    call = Call("c", name, arguments)
    assert call.source in Source
    assert call.label.startswith(name) and len(call.label) <= 100 and "\n" not in call.label


ACTION = "THOUGHT: look.\n\n```bash\ncat a.py\n```"
RESULT = "<returncode>0</returncode>\n<output>\nx = 1\n</output>"


def test_output_in_a_user_message_is_found_with_its_command():
    call, start, end = embedded_output(RESULT, ACTION)
    assert (call.command, call.source, RESULT[start:end]) == ("cat a.py", Source.FILE_READ, "x = 1\n")


def test_the_agent_s_warning_about_long_output_is_outside_the_span():
    text = (
        "<returncode>0</returncode>\n<warning>\nToo long.\n</warning><output_head>\na\n</output_head>z\n</output_tail>"
    )
    _, start, end = embedded_output(text, ACTION)
    assert text[start:end] == "a\n</output_head>z\n"


@pytest.mark.parametrize(
    ("text", "before"),
    [
        ("Why this? " + RESULT, ACTION),
        (RESULT + " Why this?", ACTION),
        (f"{RESULT} and I expected {RESULT}", ACTION),
        (RESULT, "Paste what you saw."),
        (RESULT, ACTION + ACTION),
    ],
)
def test_a_user_s_own_words_are_never_taken_for_output(text, before):
    assert embedded_output(text, before) is None

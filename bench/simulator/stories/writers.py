"""Writes a session down turn by turn, with the tools and habits of one agent."""

import random
import uuid
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from bench.history.conversation import Conversation, Turn
from bench.simulator.clients import CLIENTS
from bench.simulator.exchange import Dialect
from bench.simulator.provider import APIS
from bench.simulator.replies import Call, Json, Part, Text, Thinking
from bench.simulator.stories import declarations
from bench.simulator.stories.codebase import Codebase

THOUGHTS = (
    "The report says what fails but not where, so I should check it against the code before I change anything.",
    "An empty value could come from the import, from an old row, or from a client that leaves the field out.",
    "If I guard only this one place, another caller may fail in the same way, so it is worth seeing who else uses it.",
    "The smallest change is probably the right one here, and the tests should show whether it is enough.",
    "Treating a missing value as a default would hide bad data, whereas skipping it and logging keeps it visible.",
    "I should keep to the style of the module: early returns, the project's own errors, and no new dependency.",
    "The other services were written from the same pattern, so what holds for this one may well hold for them.",
    "Before I say that this is done I need to see the failing test pass, and the ones around it still passing.",
)


class Writer(ABC):
    agent: ClassVar[str]
    dialect: ClassVar[Dialect]

    def __init__(self, codebase: Codebase, chance: random.Random, model: str, now: float, parent: str = "") -> None:
        self.codebase, self.chance, self.model, self.now = codebase, chance, model, now
        self.subagents: list[Conversation] = []
        self.client = CLIENTS[self.dialect](model=model)
        identity = str(uuid.UUID(int=chance.getrandbits(128), version=4))
        self.conversation = Conversation(
            name=f"{codebase.project}-{identity[:6]}",
            dialect=self.dialect,
            agent=self.agent,
            session=parent or identity,
            subagent=identity[:8] if parent else "",
            folder=codebase.project,
            system=declarations.instructions(),
            tools=self.tools(main=not parent),
            messages=self.client.messages,
        )

    def ask(self, text: str) -> None:
        self.client.say(text if self.client.messages else f"{self.environment()}\n\n{text}")

    def reply(self, *parts: Part) -> None:
        self.conversation.turns.append(Turn(upto=len(self.client.messages), at=self.now, model=self.model))
        thought = Thinking(" ".join(self.chance.sample(THOUGHTS, self.chance.randint(2, 8))), self._new_id("sig"))
        output = APIS[self.dialect].output([thought, *parts])
        if self.dialect == "anthropic":
            self.client.messages.append({"role": "assistant", "content": output})
        else:
            self.client.messages += self.client.from_json({"output": output})
        self.now += self.chance.uniform(4, 25)

    def use(self, remark: str, tool: str, given: Json | str, output: Any, *, error: bool = False) -> None:
        call = Call(tool, given, self._new_id("call"))
        self.reply(*([Text(remark)] if remark else []), call)
        self.client.answer([(call, output)], error=error)

    def _new_id(self, prefix: str) -> str:
        return f"{prefix}_{self.chance.getrandbits(96):024x}"

    @abstractmethod
    def tools(self, *, main: bool) -> list[Json]: ...

    @abstractmethod
    def environment(self) -> str: ...

    @abstractmethod
    def run(self, remark: str, command: str, output: str, *, failed: bool = False) -> None: ...

    @abstractmethod
    def read(self, remark: str, path: str) -> None: ...

    @abstractmethod
    def edit(self, remark: str, path: str, old: str, new: str) -> None: ...


class ClaudeCodeWriter(Writer):
    agent = "claude-code"
    dialect = "anthropic"

    def tools(self, *, main: bool) -> list[Json]:
        return [self.client.declare(*tool) for tool in declarations.tools(declarations.CLAUDE_CODE_TOOLS, mcp=main)]

    def environment(self) -> str:
        return (
            f"<system-reminder>\n# Environment\n - Primary working directory: {self.codebase.root}\n\n"
            f"The following skills are available for use with the Skill tool:\n\n{declarations.skill_list()}\n"
            "</system-reminder>"
        )

    def run(self, remark: str, command: str, output: str, *, failed: bool = False) -> None:
        self.use(remark, "Bash", {"command": command}, f"Exit code 1\n{output}" if failed else output, error=failed)

    def read(self, remark: str, path: str) -> None:
        lines = enumerate(self.codebase.files[path].splitlines(), 1)
        numbered = "\n".join(f"{number}\t{line}" for number, line in lines)
        self.use(remark, "Read", {"file_path": f"{self.codebase.root}/{path}"}, numbered)

    def edit(self, remark: str, path: str, old: str, new: str) -> None:
        self.codebase.replace(path, old, new)
        given = {"file_path": f"{self.codebase.root}/{path}", "old_string": old, "new_string": new}
        self.use(remark, "Edit", given, f"The file {path} has been updated.")


class CodexWriter(Writer):
    agent = "codex"
    dialect = "responses"

    def tools(self, *, main: bool) -> list[Json]:
        patch = {"type": "custom", "name": "apply_patch", "description": "Changes files by applying a patch."}
        return [
            *(self.client.declare(*tool) for tool in declarations.tools(declarations.CODEX_TOOLS, mcp=False)),
            patch,
        ]

    def environment(self) -> str:
        return (
            f"<skills_instructions>\n### Available skills\n{declarations.skill_list()}\n</skills_instructions>\n"
            f"<environment_context>\n  <cwd>{self.codebase.root}</cwd>\n  <shell>bash</shell>\n</environment_context>"
        )

    def run(self, remark: str, command: str, output: str, *, failed: bool = False) -> None:
        header = (
            f"Wall time: {self.chance.uniform(0, 3):.4f} seconds\nProcess exited with code {int(failed)}\nOutput:\n"
        )
        self.use(remark, "exec_command", {"cmd": command, "workdir": self.codebase.root}, header + output)

    def read(self, remark: str, path: str) -> None:
        self.run(remark, f"sed -n '1,400p' {path}", self.codebase.files[path])

    def edit(self, remark: str, path: str, old: str, new: str) -> None:
        self.codebase.replace(path, old, new)
        hunk = "\n".join(f" {line}" if line in old else f"+{line}" for line in new.splitlines())
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}\n*** End Patch"
        self.use(remark, "apply_patch", patch, f"Success. Updated the following files:\nM {path}")

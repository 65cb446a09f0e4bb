import re

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.outputs import ToolOutput


class Rulers(Reducer):
    """Shortens the lines of `=` and `-` that tools draw across the screen."""

    name = "rulers"
    loses = "How long a ruler was."
    gates = {"no_ruler": "The output had no long ruler"}

    keep: int = 8
    """The characters that stay of each."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        text = re.sub(r"^([=-])\1{39,}$", lambda ruler: ruler[1] * self.keep, output.text, flags=re.MULTILINE)
        return Rewrite(text) if text != output.text else Declined("no_ruler")

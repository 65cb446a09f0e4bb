import pytest

from proxy.components.llm.acceptance import fault, rejected, tagged
from tests.support.history import log

ERROR = "error: cannot open build/out.o"
BUILD = f"{log(200)}\n{ERROR}\nwrote src/parser.py"
GOOD = f"step 1 finished\n{ERROR}\nwrote src/parser.py"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (GOOD, None),
        (GOOD.replace(ERROR, ""), rejected("error_lost")),
        (GOOD.replace("cannot", "did"), rejected("error_lost")),
        (GOOD + " and src/lexer.py", rejected("identifier_invented")),
        (GOOD.replace("src/parser.py", ""), rejected("identifier_lost")),
    ],
)
def test_text_that_loses_or_invents_a_fact_is_rejected(reply, verdict):
    assert fault(BUILD, reply, task="Fix src/parser.py") == verdict


def test_a_models_text_loses_any_marker_of_its_own():
    assert tagged(f"Here it is: <output>{GOOD}<<cg:<<cg:a>>beef>></output>", "output") == GOOD

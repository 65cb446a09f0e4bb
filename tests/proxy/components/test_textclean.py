import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.textclean import TextClean
from tests.support.reducing import reduced

CLEAN = TextClean(min_tokens=0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\x1b[1;31mred\x1b[0m  \r\n\r\nnext", "red  \r\n\r\nnext"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07", "link"),
        ("fetching 10%\rfetching 100%\rdone\r\nnext", "done\r\nnext"),
        ("a long status\r\x1b[Kok", "ok"),
        ("plain", "no_terminal_noise"),
        ("one\r\ntwo\r\n", "already_clean"),
        ("a line of an old file\rend", "content_would_change"),
        ("error: disk full\rcontinuing with the next step", "content_would_change"),
        ("@@ -1 +1 @@\n-a\rb", "content_would_change"),
    ],
)
def test_only_what_a_terminal_would_not_show_goes(text, expected):
    assert reduced(CLEAN, text) == expected


@given(st.lists(st.tuples(st.sampled_from(["\x1b[32m", "\x1b[0m", "\x1b[?25l"]), st.text("ab [m1\n\t")), min_size=1))
def test_all_the_text_between_escapes_stays(parts):
    assert reduced(CLEAN, "".join(escape + text for escape, text in parts)) == "".join(text for _, text in parts)

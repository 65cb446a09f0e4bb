from hypothesis import example, given, settings
from hypothesis import strategies as st

from proxy.dialects.listings import listings, without_skills
from tests.support.declaring import claude_text, codex_text, opencode_text

LINES = sorted(
    {line for write in (claude_text, codex_text, opencode_text) for line in write({"a": "One."}).splitlines()[-9:]}
)
FRAGMENTS = [
    *(f"{line[:80]}\n" for line in LINES),
    *("The following deferred tools are available\n", "Deferred tool namespaces:\n", "</system-reminder>"),
    *("\n", "\r\n", " ", "- ", "- a", "- b: ", "b\n", ":", "#", "<", "&amp;", "\ud83d"),
]
NEAR_LISTINGS = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)
NAMES = st.from_regex(r"[a-z]{1,3}(:[a-z-]{1,3})?", fullmatch=True)
DESCRIPTIONS = st.text('ab :."é😀\n', max_size=12).map("Use {} so.".format)


@settings(max_examples=200)
@given(NEAR_LISTINGS)
@example("The following skills are available\n- a\n- b: c")
def test_whatever_the_text_each_entry_lies_within_its_listing_and_after_the_one_before(text):
    bounds = [0]
    for listing in listings(text):
        bounds += [listing.start, *(at for item in listing.items for at in (item.start, item.end)), listing.end]
        assert all(item.name in text[item.start : item.end].replace("&amp;", "&") for item in listing.items)
    assert sorted(bounds) == bounds
    assert bounds[-1] <= len(text)
    left, cut = without_skills(text, frozenset("ab"))
    assert len(left) + sum(len(piece) for _, piece in cut) == len(text)


@given(
    st.sampled_from([claude_text, codex_text, opencode_text]),
    st.dictionaries(NAMES, DESCRIPTIONS, min_size=2, max_size=4),
)
def test_a_cut_listing_reads_as_if_the_skill_had_never_been_there(write, skills):
    for name in skills:
        rest = {other: said for other, said in skills.items() if other != name}
        assert without_skills(write(skills), frozenset([name, "Explore", "Discovery"]))[0] == write(rest)


def test_a_description_may_hold_blank_lines():
    text = claude_text({"first": "One.\n\nTwo.", "second": "Three.\n", "third": "Four."})
    assert [item.name for item in listings(text)[0].items] == ["first", "second", "third"]

import asyncio

import httpx
import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given
from hypothesis import strategies as st

from proxy.routes.aws_events import frame, unframe
from tests.support.clouds import chunk, message

EVENTS = [b'{"type":"ping"}', '{"type":"content_block_delta","text":"é"}'.encode(), b'{"type":"error"}']
STREAM = b"".join(map(chunk, EVENTS))
AS_EVENTS = b"".join(b"data: %s\n\n" % event for event in EVENTS)


def read(*pieces):
    """The events, and the name of the fault that ended them."""

    async def chunks():
        for piece in pieces:
            yield piece

    async def collect():
        events = b""
        try:
            async for more in unframe(chunks()):
                events += more
        except httpx.DecodingError as error:
            return events, type(error.__cause__).__name__
        return events, ""

    return asyncio.run(collect())


@given(st.integers(0, len(STREAM)))
def test_a_stream_may_be_cut_anywhere_and_framed_again(at):
    assert read(STREAM[:at], STREAM[at:]) == read(frame(AS_EVENTS)) == (AS_EVENTS, "")


@given(st.integers(0, len(STREAM) - 1), st.integers(1, 255))
def test_any_changed_byte_is_a_fault_after_the_events_before_it(at, flip):
    events, fault = read(STREAM[:at] + bytes([STREAM[at] ^ flip]) + STREAM[at + 1 :])
    assert fault == "ChecksumMismatch" and AS_EVENTS.startswith(events)
    assert bool(events) == (at >= len(chunk(EVENTS[0])))


@given(st.binary() | st.sampled_from([b"[]", b"{}", b'{"bytes":1}', b'{"bytes":"?"}']))
def test_a_sound_frame_with_nonsense_in_it_is_a_fault(payload):
    assert read(message(payload, message_type="event", event_type="chunk")) == (b"", "MalformedFrame")


@pytest.mark.parametrize(
    "sent",
    [
        message(b'{"message":"Slow."}', message_type="exception", exception_type="throttlingException"),
        message(b"", message_type="error", error_code="throttlingException", error_message="Slow."),
    ],
)
def test_an_exception_reaches_the_client_as_one(sent):
    (buffer := EventStreamBuffer()).add_data(frame(read(sent)[0]))
    [received] = buffer
    assert (received.headers[":exception-type"], received.payload) == ("throttlingException", b'{"message":"Slow."}')

import time
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest

from proxy.request_priority import RequestPriority


def in_a_minute():
    return time.monotonic() + 60


def test_bookkeeping_waits_until_the_last_hurrying_request_has_passed():
    way = RequestPriority()
    with ThreadPoolExecutor(1) as thread:
        with way.taken():
            with way.taken():
                waiting = thread.submit(way.give, until=in_a_minute())
            assert wait([waiting], timeout=0.05).not_done
        assert wait([waiting], timeout=30).done


def test_a_request_that_never_passes_does_not_stop_the_bookkeeping():
    way = RequestPriority()
    with ThreadPoolExecutor(1) as thread, way.taken():
        assert wait([thread.submit(way.give)], timeout=30).done


@pytest.mark.parametrize("ends_by", ["lull", "urgency"])
def test_a_lull_is_waited_for_only_until_there_is_one_or_the_work_is_urgent(ends_by):
    way, urgent = RequestPriority(), Event()
    with ThreadPoolExecutor(1) as thread:
        with way.taken():
            waiting = thread.submit(way.wait_for_lull, after=0, until=in_a_minute(), is_urgent=urgent.is_set)
            assert wait([waiting], timeout=0.05).not_done
            if ends_by == "urgency":
                urgent.set()
                assert wait([waiting], timeout=30).done
        assert wait([waiting], timeout=30).done

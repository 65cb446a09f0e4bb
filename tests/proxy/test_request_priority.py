import time
from concurrent.futures import ThreadPoolExecutor, wait

from proxy.request_priority import RequestPriority


def in_a_minute():
    return time.monotonic() + 60


def test_bookkeeping_waits_until_the_last_hurrying_request_has_passed():
    way = RequestPriority()
    with ThreadPoolExecutor(1) as thread:
        with way.taken():
            with way.taken():
                waiting = thread.submit(way.give, since=in_a_minute())
            assert wait([waiting], timeout=0.05).not_done
        assert wait([waiting], timeout=30).done


def test_a_request_that_never_passes_does_not_stop_the_bookkeeping():
    way = RequestPriority()
    with ThreadPoolExecutor(1) as thread, way.taken():
        assert wait([thread.submit(way.give)], timeout=30).done


def test_the_next_request_is_waited_for_only_until_one_has_passed():
    way = RequestPriority()
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(way.let_next_pass, after=time.monotonic(), until=in_a_minute())
        assert wait([waiting], timeout=0.05).not_done
        with way.taken():
            pass
        assert wait([waiting], timeout=30).done

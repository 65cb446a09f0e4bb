from proxy.dialects.memo import Memo


def test_one_huge_message_does_not_push_out_what_other_threads_sent():
    memo, read = Memo(100_000), []
    for raw in (b"small", b"x" * 49_000, b"small"):
        memo.read(read.append, raw)
    assert read.count(b"small") == 1


def test_what_was_sent_longest_ago_is_forgotten_first():
    memo, read = Memo(100_000), []
    for number in range(100):
        memo.read(read.append, b"idle" if number == 0 else b"%d" % number)
        memo.read(read.append, b"busy")
    memo.read(read.append, b"idle")
    assert (read.count(b"busy"), read.count(b"idle")) == (1, 2)


def test_bytes_with_anothers_checksum_are_read_for_themselves(monkeypatch):
    monkeypatch.setattr("proxy.dialects.memo.xxh3_64_intdigest", lambda raw: 0)
    memo = Memo()
    assert [memo.read(bytes.upper, memoryview(raw)) for raw in (b"one", b"two", b"one")] == [b"ONE", b"TWO", b"ONE"]

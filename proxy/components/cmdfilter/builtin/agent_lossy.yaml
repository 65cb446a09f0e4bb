schema_version: 1
filters:
  pytest-signal:
    description: Keeps only failing lines, their places, errors and the totals. Source and captured output go.
    family: tests
    priority: 40
    match: '^=+ test session starts =+$'
    strip_ansi: true
    keep_lines_matching:
      - '^(E|>) '
      - '^(=+|_+|!+) .* (=+|_+|!+)$'
      - '^\S+:\d+:( |$)'
      - '^\S+::.* (FAILED|ERROR)'
      - '^(FAILED|ERROR|INTERNALERROR|Fatal|Killed|Segmentation fault|Traceback)'
      - '(Error|Exception|\berror): '
tests:
  pytest-signal:
    - name: keeps the assertion, its place and the totals
      input: |
        _______ test_split _______
            def test_split():
        >       assert split("a") == 2
        E       assert 1 == 2
        tests/test_b.py:7: AssertionError
        ===== 1 failed in 0.31s =====
      expected: |
        _______ test_split _______
        >       assert split("a") == 2
        E       assert 1 == 2
        tests/test_b.py:7: AssertionError
        ===== 1 failed in 0.31s =====

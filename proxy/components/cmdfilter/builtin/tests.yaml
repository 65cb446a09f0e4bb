schema_version: 1
filters:
  pytest:
    description: Drops the session header and the tests that passed.
    family: tests
    priority: 20
    match: '^\$ (.*[ /])?(pytest|py\.test)( |$)|^=+ test session starts =+$'
    strip_ansi: true
    strip_lines_matching:
      - '^(cachedir|configfile|plugins|testpaths|asyncio|hypothesis profile|benchmark|django|metadata):? '
      - '^\S+::.* PASSED( +\[ *\d+%\])?$'
      - '^(\[gw\d+\] \[ *\d+%\] )?PASSED \S+::'
      - '^(\S+\.py )?\.+ +\[ *\d+%\]$'
      - '^-- Docs: https://docs\.pytest\.org/'
  go-test:
    description: Drops downloads, packages without tests, announcements and the subtests that passed.
    family: tests
    priority: 20
    match: '^\$ (.*[ /])?(go (test|build|vet|mod|get|install)|gotestsum)( |$)|^(ok  |\?   )\t|^=== RUN   '
    strip_ansi: true
    strip_lines_matching:
      - '^go: downloading '
      - '^\? +\t\S+\t\[no test files\]$'
      - '^ok +\t\S+\t\S+ \[no tests to run\]$'
      - '^=== (RUN|PAUSE|CONT) +\S+$'
      - '^ +--- PASS: '
  js-test:
    description: For jest, vitest and bun, drops the tests that passed and the runner's own stack frames.
    family: tests
    priority: 15
    match: '^\$ (.*[ /])?(jest|vitest|(npm|pnpm|yarn|bun)( run)? test)( |:|$)|^bun test v\d|^ RUN +v\d'
    strip_ansi: true
    strip_lines_matching:
      - '^\s*(✓|√|\(pass\)) '
      - '^\s+at .*(\(|\s)(node:internal/|\S*node_modules/(jest-\w+|@jest|@vitest|vitest)/)'
      - '^\s+at (new Promise|processTicksAndRejections) \('
tests:
  pytest:
    - name: keeps the failure and the totals
      input: |
        ========= test session starts =========
        cachedir: .pytest_cache
        plugins: cov-5.0.0
        collected 43 items
        tests/test_a.py ........................ [ 55%]
        tests/test_b.py ..F................ [ 97%]
        tests/test_c.py::test_sum[1 2] PASSED [100%]
        E       assert 1 == 2
        FAILED tests/test_b.py::test_split - assert 1 == 2
        ===== 1 failed, 42 passed in 0.31s =====
      expected: |
        ========= test session starts =========
        collected 43 items
        tests/test_b.py ..F................ [ 97%]
        E       assert 1 == 2
        FAILED tests/test_b.py::test_split - assert 1 == 2
        ===== 1 failed, 42 passed in 0.31s =====
  go-test:
    - name: keeps each test's verdict and what it logged
      input: "=== RUN   TestSum\n=== RUN   TestSum/empty\n    sum_test.go:9: got 1\n--- FAIL: TestSum (0.00s)\n    --- PASS: TestSum/one (0.00s)\n    --- FAIL: TestSum/empty (0.00s)\n?   \texample.com/cmd\t[no test files]\nok  \texample.com/util\t(cached)\nFAIL\n"
      expected: "    sum_test.go:9: got 1\n--- FAIL: TestSum (0.00s)\n    --- FAIL: TestSum/empty (0.00s)\nok  \texample.com/util\t(cached)\nFAIL\n"
  js-test:
    - name: keeps the failure and the project's own frames
      input: |
        FAIL src/sum.test.js
          ✓ adds (2 ms)
          ✕ subtracts (1 ms)
            at Object.<anonymous> (src/sum.test.js:8:17)
            at run (node_modules/jest-circus/build/run.js:63:3)
            at processTicksAndRejections (node:internal/process/task_queues:95:5)
        Tests: 1 failed, 1 passed, 2 total
      expected: |
        FAIL src/sum.test.js
          ✕ subtracts (1 ms)
            at Object.<anonymous> (src/sum.test.js:8:17)
        Tests: 1 failed, 1 passed, 2 total

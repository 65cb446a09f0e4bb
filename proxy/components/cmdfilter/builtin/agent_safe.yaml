schema_version: 1
filters:
  django-runtests:
    description: Drops the setting up of test databases and the tests that passed.
    family: tests
    priority: 30
    match: '^\$ .*(runtests\.py|manage\.py test)( |$)|^Testing against Django installed in '
    strip_ansi: true
    strip_lines_matching:
      - '^(Creating|Cloning|Destroying|Using existing|Preserving) test database for alias '
      - '^(Testing against Django installed in|Importing application|System check identified no issues) '
      - '^(Operations to perform|Synchronizing apps without migrations|Running migrations):$'
      - '^ +(Synchronize unmigrated apps|Apply all migrations|Creating tables?|Running deferred SQL)\b'
      - '^ +Applying \S+\.\.\. OK$'
      - ' \.\.\. ok$'
      - '^\.+$'
  pytest-warnings:
    description: As pytest, and also drops the warnings of installed packages.
    family: tests
    priority: 30
    match: '^\$ (.*[ /])?(pytest|py\.test)( |$)|^=+ test session starts =+$'
    strip_ansi: true
    strip_lines_matching:
      - '^(cachedir|configfile|plugins|testpaths|asyncio|hypothesis profile|benchmark|django|metadata):? '
      - '^\S+::.* PASSED( +\[ *\d+%\])?$'
      - '^(\[gw\d+\] \[ *\d+%\] )?PASSED \S+::'
      - '^(\S+\.py )?\.+ +\[ *\d+%\]$'
      - '^-- Docs: https://docs\.pytest\.org/'
      - '^\S+/site-packages/\S+:\d+(: \d+ warnings)?$'
      - '^  \S+/site-packages/\S+:\d+: \w*(Deprecation|Future|RemovedIn)\w*Warning: '
  pip-resolver:
    description: Drops all of pip's search for packages, also for those that were asked for.
    family: pkg
    priority: 13
    match: '^\$ (.*[ /])?pip[\d.]* install |^(Collecting|Requirement already satisfied:) \S'
    strip_ansi: true
    strip_lines_matching:
      - '^(Collecting \S|Requirement already satisfied: .* \(from )'
      - '^INFO: (pip is (still )?looking at multiple versions|This is taking longer than usual)'
      - '^ *(Downloading|Using cached|Created wheel for|Stored in directory:|Attempting uninstall:|Uninstalling) '
      - '^ *[━╸╺]+ +[\d.]+/[\d.]+ '
      - '^ +(Preparing|Installing|Getting|Building|Checking) .*(\.\.\. done|: started|: finished with status .done.)$'
      - '^\[notice\] '
tests:
  django-runtests:
    - name: keeps the failure and the totals
      input: |
        Creating test database for alias 'default'...
          Applying sites.0001_initial... OK
        test_save (shop.tests.CartTests) ... ok
        test_total (shop.tests.CartTests) ... FAIL
        FAILED (failures=1)
      expected: |
        test_total (shop.tests.CartTests) ... FAIL
        FAILED (failures=1)
  pytest-warnings:
    - name: keeps the project's own warning
      input: |
        ../venv/lib/site-packages/old/core.py:12
          /venv/lib/site-packages/old/core.py:12: DeprecationWarning: imp is deprecated
          /src/shop/cart.py:3: DeprecationWarning: use total()
        ===== 4 passed, 2 warnings in 0.10s =====
      expected: |2
          /src/shop/cart.py:3: DeprecationWarning: use total()
        ===== 4 passed, 2 warnings in 0.10s =====
  pip-resolver:
    - name: keeps the conflict
      input: |
        Collecting flask
        INFO: pip is looking at multiple versions of flask to determine which version is compatible.
          Using cached flask-2.0.0-py3-none-any.whl (93 kB)
        ERROR: Cannot install flask and click==6 because these package versions have conflicting dependencies.
      expected: |
        ERROR: Cannot install flask and click==6 because these package versions have conflicting dependencies.

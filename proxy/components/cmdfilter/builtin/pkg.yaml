schema_version: 1
filters:
  npm-install:
    description: For npm, pnpm and yarn, drops fetches, progress and appeals for funding.
    family: pkg
    priority: 10
    match: '^\$ (.*[ /])?(npm|pnpm|yarn) (install|i|ci|add|update)( |$)|^npm (warn|WARN|http) '
    strip_ansi: true
    strip_lines_matching:
      - '^npm (notice|timing|verb(ose)?|sill(y)?)( |$)'
      - '^npm http (cache |fetch GET [23]\d\d )'
      - '^\d+ packages? (is|are) looking for funding$'
      - '^ +run `npm fund` for details$'
      - '^Progress: resolved \d+'
      - '^\[\d/\d\] \w+ (fresh )?(packages|dependencies)\.\.\.$'
  pip-install:
    description: Drops downloads, build steps and the dependencies of dependencies.
    family: pkg
    priority: 12
    match: '^\$ (.*[ /])?pip[\d.]* install |^(Collecting|Requirement already satisfied:) \S'
    strip_ansi: true
    strip_lines_matching:
      - '^(Collecting|Requirement already satisfied:) .* \(from [^-]'
      - '^ *(Downloading|Using cached) \S+ \([\d.]+ \w+\)$'
      - '^ *[━╸╺]+ +[\d.]+/[\d.]+ '
      - '^ +(Preparing|Installing|Getting|Building|Checking) .*(\.\.\. done|: started|: finished with status .done.)$'
      - '^ +(Created wheel for|Stored in directory:) '
      - '^\[notice\] (A new release of pip|To update, run)'
  uv-sync:
    description: Drops downloads, builds and the list of added packages; keeps totals and removals.
    family: pkg
    priority: 14
    match: '^\$ (.*[ /])?uv (sync|add|lock|pip (install|sync))( |$)|^Resolved \d+ packages? in '
    strip_ansi: true
    strip_lines_matching:
      - '^ *(Downloading|Downloaded|Building|Built) [\w.-]+(==\S+| \([\d.]+\w+\))?$'
      - '^ \+ [\w.-]+==\S+$'
  apt:
    description: Drops fetching and unpacking; keeps what is installed and any problem.
    family: pkg
    priority: 10
    match: '^\$ (.*[ /])?apt(-get)? (.* )?(install|update|upgrade)( |$)'
    strip_ansi: true
    strip_lines_matching:
      - '^(Get|Hit):\d+ '
      - '^(Reading package lists|Building dependency tree|Reading state information|\(Reading database)'
      - '^(Selecting previously unselected package|Preparing to unpack|Unpacking|Processing triggers for) '
tests:
  npm-install:
    - name: keeps warnings and the totals
      input: |
        npm http fetch GET 200 https://example.com/left-pad 20ms
        npm http fetch GET 404 https://example.com/no-pad 20ms
        npm warn deprecated left-pad@1.3.0: use padStart
        added 12 packages in 2s
        3 packages are looking for funding
          run `npm fund` for details
        npm notice New minor version of npm available!
      expected: |
        npm http fetch GET 404 https://example.com/no-pad 20ms
        npm warn deprecated left-pad@1.3.0: use padStart
        added 12 packages in 2s
  pip-install:
    - name: keeps what was asked for and how it ended
      input: |
        Collecting flask
          Downloading flask-3.1.0-py3-none-any.whl (102 kB)
        Requirement already satisfied: click>=8 in /venv/lib (from flask) (8.1.7)
        Requirement already satisfied: rich in /venv/lib (from -r requirements.txt (line 2)) (13.9.4)
          Preparing metadata (setup.py) ... done
          Building wheel for lxml (setup.py) ... error
        ERROR: Failed building wheel for lxml
      expected: |
        Collecting flask
        Requirement already satisfied: rich in /venv/lib (from -r requirements.txt (line 2)) (13.9.4)
          Building wheel for lxml (setup.py) ... error
        ERROR: Failed building wheel for lxml
  uv-sync:
    - name: keeps totals and removals
      input: |
        Resolved 31 packages in 9ms
        Downloading numpy (15.9MiB)
        Installed 2 packages in 40ms
         + numpy==2.2.0
         - six==1.16.0
      expected: |
        Resolved 31 packages in 9ms
        Installed 2 packages in 40ms
         - six==1.16.0
  apt:
    - name: keeps what was set up and a fetch that failed
      input: |
        Reading package lists...
        Get:1 http://example.com/debian stable/main jq 1.6 [64 kB]
        Err:2 http://example.com/debian stable/main yq 3.1
        Unpacking jq (1.6) ...
        Setting up jq (1.6) ...
      expected: |
        Err:2 http://example.com/debian stable/main yq 3.1
        Setting up jq (1.6) ...

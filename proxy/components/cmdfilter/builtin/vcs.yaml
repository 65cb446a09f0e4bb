schema_version: 1
filters:
  git:
    description: For commands that change or move commits, drops transfer progress and notes on line endings.
    family: vcs
    match: '^\$ (.*[ /])?git (-C \S+ )?(add|checkout|clone|commit|fetch|merge|pull|push|rebase|stash|submodule|switch|worktree)( |$)'
    strip_ansi: true
    strip_lines_matching:
      - '^(remote: )?(Enumerating|Counting|Compressing|Receiving|Writing|Unpacking) objects: '
      - '^(remote: )?(Resolving deltas: |Updating files: |Delta compression using |Total \d+ \(delta )'
      - '^remote: *$'
      - '^warning: (in the working copy of .*, )?(CR)?LF will be replaced by (CR)?LF'
      - '^The file will have its original line endings in your working directory'
tests:
  git:
    - name: keeps a rejection and its hint
      input: |
        Enumerating objects: 9, done.
        Writing objects: 100% (5/5), 512 bytes | 512.00 KiB/s, done.
        Total 5 (delta 3), reused 0 (delta 0)
         ! [rejected]        main -> main (fetch first)
        hint: Updates were rejected because the remote contains work that you do not have.
      expected: |2
         ! [rejected]        main -> main (fetch first)
        hint: Updates were rejected because the remote contains work that you do not have.

schema_version: 1
filters:
  cargo:
    description: Drops each crate's steps and the tests that passed.
    family: builds
    priority: 20
    match: '^\$ (.*[ /])?cargo |^ +(Compiling|Checking|Downloaded) \S+ v\d'
    strip_ansi: true
    strip_lines_matching:
      - '^ +(Compiling|Checking|Downloaded|Downloading|Fresh|Documenting) \S+ v\d'
      - '^ +(Downloading crates|Updating crates\.io index|Blocking waiting for file lock)'
      - '^test .* \.\.\. ok$'
      - '^ +PASS \[ *[\d.]+s\] '
      - '^ +\|$'
  make:
    description: Drops changes of directory, echoed compiler calls and CMake's steps.
    family: builds
    priority: 10
    match: '^\$ (.*[ /;])?(g?make|ninja|cmake --build)( |$)|^g?make(\[\d+\])?: '
    strip_ansi: true
    strip_lines_matching:
      - '^g?make\[\d+\]: (Entering directory|Leaving directory|Nothing to be done)'
      - '^(libtool: compile: +)?(\S*/)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-\d+)? (.* )?-c( |$)'
      - '^\[( *\d+%|\d+/\d+)\] (Building \w+ object |Built target |Linking \w+ )'
      - '^ +(CC|CXX|AR|CCLD|CXXLD) +\S+$'
      - '^ +\| +[~^][~^ ]*$'
  gcc:
    description: Drops the underlining and the outer part of include chains; keeps each diagnostic and its source line.
    family: builds
    priority: 5
    match: '^\$ (.*[ /])?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-\d+)? |^In file included from |^\S+: In (member )?function '
    strip_ansi: true
    strip_lines_matching:
      - '^ +\| +[~^|][~^| ]*$'
      - '^ +from /usr/\S+:\d+[,:]$'
  tsc:
    description: Drops the underlining and the table of error counts; keeps each diagnostic and its source line.
    family: builds
    priority: 10
    match: '^\$ (.*[ /])?(vue-)?tsc( |$)|\berror TS\d+: '
    strip_ansi: true
    strip_lines_matching:
      - '^ +~+ *$'
      - '^Errors +Files$'
      - '^ +\d+  \S+\.[cm]?[jt]sx?:\d+$'
  gradle:
    description: Drops the tasks that had nothing to do.
    family: builds
    priority: 10
    match: '^\$ (.*[ /])?gradlew? |^> Task :'
    strip_ansi: true
    strip_lines_matching:
      - '^> Task \S+ (UP-TO-DATE|NO-SOURCE|FROM-CACHE|SKIPPED)$'
      - '^(Starting a Gradle Daemon|Download(ing)? https?://)'
tests:
  cargo:
    - name: keeps a failing test and the totals
      input: |2
           Compiling serde v1.0.210
            Finished `test` profile in 4.10s
        test sums ... ok
        test splits ... FAILED
        test result: FAILED. 1 passed; 1 failed
      expected: |2
            Finished `test` profile in 4.10s
        test splits ... FAILED
        test result: FAILED. 1 passed; 1 failed
  make:
    - name: keeps an error that names no line
      input: |
        make[1]: Entering directory '/src/lib'
        gcc -O2 -c a.c -o a.o
        [ 50%] Building C object b.c.o
        gcc -o app a.o -lpng
        /usr/bin/ld: cannot find -lpng
        make: *** [Makefile:4: app] Error 1
      expected: |
        gcc -o app a.o -lpng
        /usr/bin/ld: cannot find -lpng
        make: *** [Makefile:4: app] Error 1
  gcc:
    - name: keeps the diagnostic and its source line
      input: |
        In file included from /usr/include/stdio.h:27,
                         from /usr/include/png.h:3,
                         from a.c:1:
        a.c:4:9: warning: unused variable 'n'
            4 |     int n;
              |         ^
      expected: |
        In file included from /usr/include/stdio.h:27,
                         from a.c:1:
        a.c:4:9: warning: unused variable 'n'
            4 |     int n;
  tsc:
    - name: keeps the diagnostic and the total
      input: |
        src/a.ts:3:7 - error TS2322: Type 'string' is not assignable to type 'number'.
        3 const n: number = "1";
                ~
        Found 1 error.
        Errors  Files
             1  src/a.ts:3
      expected: |
        src/a.ts:3:7 - error TS2322: Type 'string' is not assignable to type 'number'.
        3 const n: number = "1";
        Found 1 error.
  gradle:
    - name: keeps the task that failed
      input: |
        > Task :app:compileJava UP-TO-DATE
        > Task :app:test FAILED
        BUILD FAILED in 3s
      expected: |
        > Task :app:test FAILED
        BUILD FAILED in 3s

schema_version: 1
filters:
  terraform:
    description: Drops refreshes, waiting and provider downloads; keeps the plan.
    family: iac
    match: '^\$ (.*[ /])?(terraform|tofu) (-chdir=\S+ )?(plan|apply|init)( |$)'
    strip_ansi: true
    strip_lines_matching:
      - '^\S+: (Refreshing state\.\.\.|Reading\.\.\.|Read complete after|Still \w+\.\.\.)'
      - '^- (Finding|Installing|Reusing previous version of) '
tests:
  terraform:
    - name: keeps the plan
      input: |
        aws_s3_bucket.logs: Refreshing state... [id=logs]
          - resource "aws_s3_bucket" "logs" {
        Plan: 0 to add, 0 to change, 1 to destroy.
      expected: |2
          - resource "aws_s3_bucket" "logs" {
        Plan: 0 to add, 0 to change, 1 to destroy.

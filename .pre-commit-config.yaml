# The project's own linters, at the versions in its environment.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, language: system, types: [python], entry: uv run --all-extras ruff check --fix}
      - {id: format, name: format, language: system, types: [python], entry: uv run --all-extras ruff format}
      - {id: imports, name: imports, language: system, types: [python], entry: uv run --all-extras lint-imports, pass_filenames: false}
      - {id: mypy, name: mypy, language: system, types: [python], entry: uv run --all-extras mypy, pass_filenames: false}
      - {id: eslint, name: eslint, language: system, types: [javascript], entry: npx eslint}

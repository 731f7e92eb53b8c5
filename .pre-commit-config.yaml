# Enable with `make env && .venv/bin/pre-commit install`. The hooks use the locked tool versions.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: lint-imports
        name: import direction
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false

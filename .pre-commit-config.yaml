# The hooks run the tools of the active environment: pip install -e ".[lint]"
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --force-exclude
        language: unsupported
        types: [python]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: unsupported
        types_or: [python, markdown]
        require_serial: true
      - id: cython-lint
        name: cython-lint
        entry: cython-lint
        language: unsupported
        files: \.(pyx|pxd|pxi)$
      - id: mypy
        name: mypy
        entry: mypy
        language: unsupported
        files: ^sssuperpca/.*\.pyi?$
        pass_filenames: false

# `make docs` builds this. Neither building nor viewing the site fetches anything.
site_name: Nervelane
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
exclude_docs: |
  __pycache__/

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [.ci/public_members.py]
            docstring_style: null
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - README.md
  - Three paths:
      - docs/prosthesis.md
      - docs/bci.md
      - docs/motor-units.md
  - For everyone:
      - docs/glossary.md
      - docs/console.md
      - docs/recalibration.md
      - docs/troubleshooting.md
  - Prostheses:
      - docs/intent.md
      - docs/control.md
      - docs/use.md
      - docs/controllers.md
  - BCIs:
      - docs/paradigms.md
      - docs/selections.md
      - docs/artifacts.md
  - Other signals:
      - docs/decomposition.md
      - docs/heartbeats.md
  - Data and models:
      - docs/recordings.md
      - docs/evaluation.md
      - docs/replay.md
      - docs/analysis.md
      - docs/importing.md
      - docs/stages.md
  - Running it:
      - docs/streams.md
      - docs/deployment.md
      - docs/security.md
  - Reference:
      - docs/commands.md
      - docs/decisions.md
      - docs/service.md
      - docs/recipes.md
      - docs/features.md
      - docs/learners.md
      - docs/python.md
      - docs/reference.md
      - docs/formats.md
  - The project:
      - CHANGELOG.md
      - docs/performance.md
      - docs/architecture.md
      - docs/development.md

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
  - First steps:
      - docs/glossary.md
      - docs/console.md
      - docs/troubleshooting.md
  - Prostheses:
      - docs/intent.md
      - docs/control.md
      - docs/recalibration.md
      - docs/use.md
      - docs/controllers.md
      - docs/boards.md
  - BCIs:
      - docs/stimuli.md
      - docs/selections.md
      - docs/paradigms.md
      - docs/transfer.md
      - docs/neurofeedback.md
      - docs/artifacts.md
  - Data and models:
      - docs/recordings.md
      - docs/evaluation.md
      - docs/replay.md
      - docs/analysis.md
      - docs/studies.md
      - docs/importing.md
      - docs/networks.md
      - docs/stages.md
      - docs/heartbeats.md
  - Running it:
      - docs/deployment.md
      - docs/security.md
  - Reference:
      - docs/decisions.md
      - docs/service.md
      - docs/streams.md
      - docs/commands.md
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

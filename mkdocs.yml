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
  - Start:
      - docs/prosthesis.md
      - docs/bci.md
      - docs/glossary.md
      - docs/console.md
      - docs/troubleshooting.md
  - Models:
      - docs/commands.md
      - docs/recipes.md
      - docs/features.md
      - docs/control.md
      - docs/paradigms.md
      - docs/stimuli.md
      - docs/neurofeedback.md
      - docs/motor-units.md
      - docs/heartbeats.md
      - docs/artifacts.md
      - docs/recalibration.md
      - docs/evaluation.md
      - docs/learners.md
      - docs/importing.md
      - docs/networks.md
      - docs/stages.md
  - Recordings:
      - docs/recordings.md
      - docs/replay.md
      - docs/analysis.md
      - docs/studies.md
  - Running live:
      - docs/decisions.md
      - docs/intent.md
      - docs/selections.md
      - docs/use.md
      - docs/controllers.md
      - docs/service.md
      - docs/streams.md
      - docs/boards.md
      - docs/deployment.md
      - docs/security.md
  - Python:
      - docs/python.md
      - docs/reference.md
  - The project:
      - docs/formats.md
      - CHANGELOG.md
      - docs/performance.md
      - docs/architecture.md
      - docs/development.md

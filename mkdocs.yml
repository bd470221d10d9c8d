site_name: fcgym
strict: true
hooks: [scripts/site_hooks.py]
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            show_root_heading: true
            show_source: false
            show_signature_annotations: true
            show_if_no_docstring: true
            show_bases: false
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Using the env:
      - environment.md
      - tasks.md
      - libraries.md
      - evaluation.md
      - the-benchmark.md
      - playing.md
  - Our trainer:
      - training.md
      - network.md
      - own-network.md
      - own-algorithm.md
  - The game:
      - rules.md
      - solver.md
      - formats.md
      - glossary.md
  - Going further:
      - batches.md
      - jax.md
      - datasets.md
      - language-models.md
      - long-jobs.md
  - For contributors:
      - speed.md
      - architecture.md
  - reference.md
  - Changelog: changelog.md

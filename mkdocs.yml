site_name: bayeslr
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            show_root_heading: true
            show_root_full_path: true
            show_source: false
            heading_level: 3
nav:
  - index.md
  - Tutorials:
      - tutorial-glass.md
      - tutorial-experts.md
      - tutorial-studies.md
      - tutorial-fire.md
      - worked-example.md
      - coming-from.md
  - Using bayeslr:
      - files.md
      - datasets.md
      - priors.md
      - checks.md
      - reports.md
      - validation.md
      - calibration.md
      - studies.md
      - limits.md
  - Methods:
      - model.md
      - estimator.md
      - equations.md
      - robust.md
      - pymc.md
      - two-class.md
      - fire-debris.md
      - performance.md
  - api.md
  - development.md

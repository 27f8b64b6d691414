site_name: statlin
nav:
  - Start: index.md
  - Data:
      - formulas.md
      - data.md
      - surveys.md
      - missing.md
      - large-data.md
  - Models:
      - regression.md
      - counts.md
      - ordered-and-matched.md
      - mixed.md
      - discriminant.md
      - margins.md
      - penalties.md
      - selection.md
  - Results:
      - effects.md
      - inference.md
      - paper.md
      - reports.md
      - plots.md
  - Prediction:
      - evaluation.md
      - validation.md
      - deploying.md
      - model-file.md
  - Look-up:
      - interop.md
      - coming-from.md
      - benchmarks.md
      - architecture.md
      - reference.md
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            force_inspection: true
            filters: ["!^_"]

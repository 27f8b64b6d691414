site_name: statlin
nav:
  - Start: index.md
  - formulas.md
  - data.md
  - missing.md
  - Models:
      - regression.md
      - ordered-and-matched.md
      - counts.md
      - mixed.md
      - effects.md
      - inference.md
      - surveys.md
      - discriminant.md
      - margins.md
      - penalties.md
      - selection.md
  - evaluation.md
  - validation.md
  - reports.md
  - plots.md
  - large-data.md
  - interop.md
  - coming-from.md
  - model-file.md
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

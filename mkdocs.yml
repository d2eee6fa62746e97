# Zensical, the successor of Material for MkDocs, reads this file. See docs/architecture.md.
site_name: ermlab
site_description: This model fits its training data, but does it generalize?
site_dir: build/site

theme:
  font: false  # Web fonts would need the network.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
  palette:  # The first is the default. Each button leads to the next.
    - media: "(prefers-color-scheme)"
      toggle: {icon: lucide/sun-moon, name: Switch to the light theme}
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: lucide/sun, name: Switch to the dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: lucide/moon, name: Follow the system's theme}

extra_css:
  - assets/extra.css
extra:
  polyfills:
    - assets/iframe-worker.js  # Without a copy, the offline plugin loads it from the network.
  # Zensical loads a Markdown extension only by import, and ours are in .ci/.
  import_path: !!python/object/apply:site.addsitedir [.ci]

markdown_extensions:
  - formulas:Formulas
  - readme:Readme
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [.ci/docstrings.py]
            filters: ["!^_", "!_$"]  # Fitted attributes are in the docstring of the class.
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - getting-started.md
      - reading-the-report.md
      - alternatives.md
      - glossary.md
  - Measure a model:
      - Intervals and comparisons: confidence-intervals.md
      - Language models: language-models.md
      - Rare events and small studies: rare-events.md
  - Audit and sign off:
      - Audit a table: audit.md
      - Detect data leakage: checks.md
      - Sign off a model: signing-off.md
      - Fairness and weak slices: fairness.md
      - Forecasts and monitoring: time.md
      - Gate a model in CI: ci.md
  - Fit and deploy:
      - Kernel regression without tuning: kernel-regression.md
      - Save, predict and export: export.md
  - Study and teach:
      - Reach zero training error: twins.md
      - Check for overfitting: overfitting.md
      - Learning curves and measures: learning-curves.md
      - Run the theory's experiments: experiments.md
  - Explanations:
      - Certificates and metrics: certificates.md
      - Bounds from training rows: training.md
      - Histograms and ReLU networks: networks.md
      - Kernel machines: kernels.md
      - The paper's theorems: theorems.md
  - Reference:
      - Commands, options and limits: reference.md
      - Python:
          - Overview: api/index.md
          - api/tables.md
          - api/certificates.md
          - api/kernels.md
          - api/histograms.md
          - api/twins.md
          - api/networks.md
          - api/files.md
          - api/pytorch.md
          - api/diagnosis.md
          - api/laboratory.md
          - api/claims.md
          - api/explore.md
          - api/measures.md
          - api/bounds.md
      - Reading tables: tables.md
      - benchmarks.md
      - architecture.md

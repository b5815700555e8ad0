site_name: surefit
site_description: From a table to a tested predictor, with a true statement of its risk.
site_dir: build/site
strict: true
# Links name files, so that the site also opens from a folder.
use_directory_urls: false
watch: [src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  # It would be fetched from another host.
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Many parameters are described by a numpydoc type alone, or arrive as **options.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_", "!^check$"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Reading the risk: risk.md
  - Prepare a table:
      - Files and databases: reading.md
      - Columns and their values: columns.md
      - Leaks and other findings: findings.md
      - Repeated subjects, and time: subjects-and-time.md
  - State the problem:
      - Choose a metric: metrics.md
      - Costs, priors and weights: decisions.md
      - Rare classes: rare-classes.md
      - Quantiles: quantiles.md
      - Counts over an exposure: counts.md
      - Several targets: several-targets.md
      - Fairness: fairness.md
      - Without a target: without-a-target.md
  - Steer the search:
      - How the search works: search.md
      - Your own folds: own-folds.md
      - Your own estimator: own-estimator.md
      - Networks, text and images: neural.md
      - Large tables and clusters: scale.md
      - Checkpoints and failures: faults.md
  - Understand a model:
      - Reports and pictures: report.md
      - Explain one decision: one-decision.md
      - All explanations: explaining.md
      - See inside a model: inside-a-model.md
      - Compare and diagnose: comparing.md
  - Put it to use:
      - Serve: serving.md
      - Export to ONNX or SQL: export.md
      - Monitor: monitoring.md
      - Train again: retraining.md
      - Learn as data arrives: learning-in-use.md
  - Look up:
      - Python and the command line: interface.md
      - Options: options.md
      - Methods: methods.md
      - Features: features.md
      - Local and kernel methods: kernels.md
      - Estimators: estimators.md
      - Bounds: bounds.md
      - The model file: model-file.md
  - Python reference:
      - Functions: reference/functions.md
      - Model: reference/model.md
      - Other results: reference/results.md
      - surefit.stats: reference/stats.md
      - surefit.estimators: reference/estimators.md
      - surefit.plot: reference/plot.md
  - Evidence and design:
      - Accuracy: benchmarks.md
      - Coverage: coverage.md
      - Speed and memory: speed.md
      - Architecture: architecture.md

site_name: roofdiff
site_description: Building change detection in aerial and satellite imagery
use_directory_urls: false  # the built pages can then be opened as files
exclude_docs: scripts/

theme:
  name: material
  font: false  # system fonts, so that a page requests nothing from another host
  icon:
    logo: material/home-search-outline
  palette:
    primary: blue grey
    accent: light blue
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - search.highlight

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            filters: ["!^_", "!^[A-Z]+$", "!^stored$"]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/installation.md
      - tutorials/first-run.md
  - How-to guides:
      - Detect and review:
          - how-to/compare-images.md
          - how-to/check-footprints.md
          - how-to/extract-footprints.md
          - how-to/parcels-and-permits.md
          - how-to/review.md
          - how-to/export.md
          - how-to/map-services.md
          - how-to/qgis.md
          - how-to/python.md
          - how-to/large-areas.md
      - Train and evaluate:
          - how-to/fine-tune.md
          - how-to/train.md
          - how-to/evaluate.md
          - how-to/publish-a-model.md
          - how-to/add-a-network.md
          - how-to/reproduce-papers.md
      - how-to/troubleshooting.md
  - Reference:
      - reference/command-line.md
      - reference/python-api.md
      - reference/review-page.md
      - Inputs and outputs:
          - reference/imagery.md
          - reference/layers.md
          - reference/permits.md
          - reference/outputs.md
      - Training:
          - reference/datasets.md
          - reference/recipes.md
          - reference/networks.md
          - reference/papers.md
          - reference/metrics.md
          - reference/model-format.md
      - Measurements:
          - model-card.md
          - benchmarks.md
          - results.md
      - reference/glossary.md
  - Explanations:
      - explanation/detection.md
      - explanation/image-preparation.md
      - explanation/footprint-checks.md
      - explanation/parcels-and-permits.md
      - explanation/reviews.md
      - explanation/training.md
      - architecture.md

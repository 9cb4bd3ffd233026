site_name: ratefit
site_description: Regression for actuaries, in Python
# The site then also opens from a folder, with no server.
use_directory_urls: false
exclude_docs: |
  /tools/
  /report.png
extra_css: [manual.css]

theme:
  name: material
  font: false # The reader's own fonts, so that no page calls another host.
  features: [content.code.copy, navigation.footer, navigation.indexes]
  palette:
    primary: blue grey
    accent: blue

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here: index.md
  - Tutorials:
      - tutorials/first-regression.md
      - tutorials/motor-tariff.md
      - tutorials/life-experience.md
  - from-r.md
  - Data:
      - reading.md
      - large-data.md
      - datasets.md
      - explore.md
  - Fit:
      - fitting.md
      - formulas.md
      - families.md
      - penalised.md
      - robust.md
  - Check:
      - inference.md
      - diagnostics.md
      - evaluation.md
      - plots.md
      - explain.md
  - Use a model:
      - prediction.md
      - scikit-learn.md
      - report.md
  - Actuarial work:
      - pricing.md
      - exports.md
      - experience.md
      - reserving.md
  - Without code:
      - studies.md
      - command-line.md
  - Reference:
      - reference/index.md
      - reference/models.md
      - reference/inference.md
      - reference/evaluation.md
      - reference/data.md
      - reference/exploring.md
      - reference/pricing.md
      - reference/experience.md
      - reference/reserving.md
      - reference/reports.md
      - reference/plots.md
  - methods.md
  - formats.md
  - limits.md
  - speed.md
  - For contributors:
      - architecture.md
      - manual.md

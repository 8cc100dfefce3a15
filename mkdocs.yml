site_name: orebody
site_description: Fast, exact clustering, association rules, sequential patterns and linear regression.
strict: true
use_directory_urls: false # The built site also works when opened from disk.
exclude_docs: "*.py*"
watch: [src]
extra_css: [theme/site.css]

nav:
  - Start: index.md
  - From an order log to a monthly run: models/monthly-run.md
  - Choosing a method: choosing-a-method.md
  - Coming from other tools: coming-from.md
  - From a table to an answer:
      - Segments: jobs/segments.md
      - From a log to customers: jobs/customers.md
      - Association rules: jobs/rules.md
      - Frequent itemsets: jobs/itemsets.md
      - Sequential patterns: jobs/sequences.md
      - Recommendations: jobs/recommend.md
      - Linear regression: jobs/regression.md
      - Subgroups: jobs/subgroups.md
  - Clustering methods:
      - k-means: clustering/kmeans.md
      - Fuzzy c-means and mixtures: clustering/mixtures.md
      - k-medoids and distances: clustering/medoids.md
      - Hierarchies: clustering/hierarchies.md
      - DBSCAN and HDBSCAN: clustering/dbscan.md
      - Quality and choosing k: clustering/cluster-quality.md
  - Data and models:
      - Files and tables: data/files.md
      - Formats and writing: data/formats.md
      - Databases and filters: data/databases.md
      - Saved models: saved-models.md
      - Checking new data: models/checks.md
      - Models as SQL: models/sql.md
      - Larger than memory: data/scale-out.md
      - Limits: data/limits.md
  - Reference:
      - Commands: commands.md
      - Python:
          - All names: api.md
          - Segments and regression: api/workflow.md
          - Itemsets and rules: api/association.md
          - Sequences: api/sequential.md
          - Recommendations: api/recommend.md
          - Estimators: api/estimators.md
          - Distances and cluster quality: api/cluster.md
          - Tables and errors: api/tables.md
          - mlxtend's functions: api/compat.md
  - The project:
      - Answer quality: scoreboard.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  anchors: warn

theme:
  font: false # No page fetches anything from another host.
  icon: { logo: lucide/pickaxe }
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - macros: { module_name: docs/theme/reference, render_by_default: false, on_error_fail: true }
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true

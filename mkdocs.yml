site_name: foreplan
use_directory_urls: false  # so that the pages also open from a folder
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
markdown_extensions:
  - toc: {toc_depth: 2}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start here: index.md
  - I have a log: [logs.md, advice.md, checks.md, continuous-logs.md, bus-engines.md]
  - I know the model: [models.md, solving.md]
  - I have an environment: [agents.md, continuous.md, linear-models.md]
  - I have a simulator: [search.md, simulators.md, adapters.md, matches.md, go.md, gtp.md]
  - For all four: [pictures.md, reports.md, many-runs.md, migrating.md]
  - How far to trust it: [methods.md, benchmarks.md, reproduce.md]
  - Reference: [reference.md, cli.md, cli-search.md, formats.md]
  - The project: [architecture.md, changelog.md]
extra_css: [tables.css]

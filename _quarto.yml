# The site's config. nbs/_quarto.yml is a link to this file, which is where nbdev looks.
project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default  # the others fetch web fonts
    css: site.css
    toc: true
    toc-depth: 2
    code-overflow: wrap
    code-copy: true
    grid: { sidebar-width: 270px, body-width: 900px, margin-width: 190px }
    html-math-method: plain  # MathJax would come from a CDN

website:
  title: panelore
  favicon: favicon.svg
  page-navigation: true
  navbar:
    background: "#16324f"
    foreground: white
    search: true
    left:
      - { text: Tutorial, href: identity/index.ipynb }
      - { text: Diagnose, href: diagnose.ipynb }
      - { text: Reference, href: reference/api.ipynb }
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - { text: Overview, href: index.ipynb }
      - text: "---"
      - { text: "1. Identity", href: identity/index.ipynb }
      - { text: "2. Hops", href: hops/index.ipynb }
      - { text: "3. Restore", href: restore/index.ipynb }
      - { text: "4. Scanner", href: scanner/index.ipynb }
      - diagnose.ipynb
      - text: "---"
      - reference/api.ipynb
      - reference/findings.ipynb
      - reference/recipes.ipynb
      - reference/formats.ipynb
      - reference/limits.ipynb
      - reference/benchmarks.ipynb
      - lab/index.ipynb
      - text: "---"
      - section: Inside the chapters
        contents:
          - auto: "identity/**/*.ipynb"
          - auto: "hops/**/*.ipynb"
          - auto: "restore/**/*.ipynb"
          - auto: "scanner/**/*.ipynb"
      - section: Plumbing
        contents:
          - doctor.ipynb
          - commands.ipynb
          - cli.ipynb
          - tutorial.ipynb
          - { section: Core, contents: "core/*.ipynb" }
          - { section: Host, contents: "host/*.ipynb" }
          - { section: Agents, contents: "agents/*.ipynb" }
          - { section: Views, contents: "views/*.ipynb" }
          - auto: "lab/**/*.ipynb"

- id: panelore-lint
  name: panelore lint
  description: Find tmux calls that follow focus, in scripts, hooks and skills.
  entry: panelore lint --
  language: python
  types: [text]
  types_or: [shell, python, javascript, jsx, ts, tsx, json, toml, markdown, mdx]
  require_serial: true

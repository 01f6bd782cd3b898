project:
  type: website
  output-dir: _docs

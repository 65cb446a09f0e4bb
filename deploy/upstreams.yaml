# Each user's own provider key goes upstream. docs/hosted.md describes this file.
upstreams:
  - {name: anthropic, dialect: anthropic, base_url: "https://api.anthropic.com"}
  - {name: openai, dialect: openai, base_url: "https://api.openai.com"}

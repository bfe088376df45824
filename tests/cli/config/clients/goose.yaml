GOOSE_PROVIDER: openai
extensions:
  memory:
    enabled: false
    type: builtin
    name: memory
    bundled: true
  near:
    enabled: true
    type: stdio
    name: Near
    description: null
    cmd: python3
    args:
    - probe.py
    - one
    envs:
      GREETING: hello
      API_KEY: hush-0123456789
    env_keys: [WORD]
    timeout: 300
    bundled: null
    available_tools: [look, fail]
  "far":
    enabled: true
    type: streamable_http
    name: far
    uri: http://ADDRESS/mcp
    envs:
      TOKEN: hush-token-123
    env_keys: [WORD]
    headers:
      Authorization: Bearer ${TOKEN}
      X-Greeting: $WORD
    available_tools: [look, fail]
  "off":
    enabled: false
    type: stdio
    cmd: python3
    args: [probe.py]

program: openclaw
install: npm install -g openclaw (with Node 24.16 or 26.1 and later)
arguments: &turn [agent, --local, --agent, main, --message-file, $prompt_file, --timeout, 0]
resume: *turn
# OpenClaw loads an image whose path is in the prompt, if the file is in its media directory.
attach: "Attached image: $image"
image_folder: .openclaw/media
own_tools: true
side_requests: true
memory_mb: 1200
surfaces: [agents, browser, cron, directory, memory, message, sessions, skills]
daemon:
  surfaces: [browser, cron]
  start: [gateway, run]
  ready_url: http://127.0.0.1:18789/readyz
  arguments: [agent, --agent, main, --message-file, $prompt_file, --timeout, 0]
tools:
  automations: {name: cron}
  apply_patch: {name: edit, patch: input}
failure: '\{\s*"status":\s*"error"|Validation failed for tool|Tool \S+ not found'
env:
  OPENCLAW_NO_AUTO_UPDATE: 1
  OPENCLAW_OFFLINE: 1
  OPENCLAW_DISABLE_BONJOUR: 1
  OPENCLAW_NO_RESPAWN: 1
  NODE_COMPILE_CACHE: $cache
files:
  .openclaw/openclaw.json:
    update: {checkOnStart: false}
    telemetry: {enabled: false}
    discovery: {mdns: {mode: "off"}}
    gateway: {mode: local, bind: loopback, port: 18789, auth: {mode: token, token: only-inside-the-sandbox}}
    agents:
      defaults:
        model: {primary: thrice/$model}
        workspace: /workspace
        skipBootstrap: true
        heartbeat: {every: 0m}
    memory: {search: {provider: none}}
    plugins: {entries: {memory-core: {config: {dreaming: {enabled: false}}}}}
    # With tool search, the model calls every tool through one wrapper, which hides its name from the trace.
    # `ask_user` shows an interactive form, and a simulated user can only reply to messages.
    tools: {toolSearch: false, deny: [ask_user]}
    models:
      mode: replace
      catalogRefresh: {enabled: false}
      providers:
        thrice:
          baseUrl: $base_url
          apiKey: thrice
          api: openai-completions
          timeoutSeconds: 86400
          models:
            - {id: $model, name: $model, input: [text, image], contextWindow: $context_window, maxTokens: $max_output_tokens}
    mcp:
      servers:
        thrice: {url: $mcp_url, transport: streamable-http, connectionTimeoutMs: 300000, requestTimeoutMs: 3600000}

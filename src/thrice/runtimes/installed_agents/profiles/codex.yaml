program: codex
install: npm install -g @openai/codex
format: responses
arguments: [exec, --skip-git-repo-check, "-"]
resume: [exec, --skip-git-repo-check, resume, --last, "-"]
attach: [--image, $image]
own_tools: true
side_requests: true
memory_mb: 250
tools:
  exec_command: {name: exec, rename: {cmd: command}}
  shell_command: {name: exec}
  # The only tool that Codex offers to models that it runs in code mode.
  exec: {name: exec, rename: {input: command}}
  apply_patch: {name: edit, patch: input}
  view_image: {name: read}
failure: 'apply_patch verification failed|failed to parse function arguments|unsupported (custom tool )?call|unable to |aborted$'
env: {CODEX_HOME: $home/.codex}
files:
  .codex/config.toml:
    model: $model
    model_provider: thrice
    model_context_window: $context_window
    developer_instructions: $system
    # Thrice's sandbox is the security boundary, and Codex's sandbox cannot be nested in it.
    sandbox_mode: danger-full-access
    approval_policy: never
    check_for_update_on_startup: false
    web_search: disabled
    analytics: {enabled: false}
    feedback: {enabled: false}
    features: {plugins: false, apps: false}
    model_providers:
      thrice:
        name: thrice
        base_url: $base_url
        wire_api: responses
        request_max_retries: 0
        stream_max_retries: 0
        stream_idle_timeout_ms: 86400000
    mcp_servers:
      thrice: {url: $mcp_url, required: true, startup_timeout_sec: 300, tool_timeout_sec: 3600}

# Based on IronClaw's source and documentation of August 2026. This profile is untested.
program: ironclaw
install: the installer on the releases page of github.com/nearai/ironclaw, or `cargo install --locked --path crates/app/ironclaw_cli` in a clone
# Each `run` starts a new conversation, so there is no `resume`. IronClaw accepts MCP servers only as packaged extensions.
arguments: [run, --confirm-host-access, --message=$prompt]
own_tools: true
side_requests: true
modalities: []
memory_mb: 500
tools:
  builtin__shell: {name: exec}
  builtin__read_file: {name: read}
  builtin__write_file: {name: write}
  builtin__apply_patch: {name: edit}
  builtin__glob: {name: glob}
  builtin__grep: {name: grep}
env:
  IRONCLAW_REBORN_HOME: $home/.ironclaw/reborn
  IRONCLAW_REBORN_PROFILE: local-dev-yolo
  LLM_BACKEND: openai_compatible
  LLM_BASE_URL: $base_url
  LLM_API_KEY: thrice
  LLM_MODEL: $model

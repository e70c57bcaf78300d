program: opencode
install: npm install -g opencode-ai
# `--title` prevents a model request for a generated title.
arguments: [run, --title, task]
resume: [run, --continue]
attach: [--file, $image]
own_tools: true
side_requests: true
memory_mb: 700
tools:
  bash: {name: exec}
  read: {name: read, rename: {filePath: path}}
  write: {name: write, rename: {filePath: path}}
  edit: {name: edit, rename: {filePath: path, oldString: old_string, newString: new_string, replaceAll: replace_all}}
  apply_patch: {name: edit, patch: patchText}
failure: 'Error: |File not found: |The \w+ tool was called with invalid arguments'
env:
  OPENCODE_DISABLE_AUTOUPDATE: 1
  OPENCODE_DISABLE_MODELS_FETCH: 1
  OPENCODE_DISABLE_DEFAULT_PLUGINS: 1
  OPENCODE_DISABLE_LSP_DOWNLOAD: 1
  OPENCODE_CONFIG: $home/opencode.json
  npm_config_offline: true
files:
  opencode.json:
    autoupdate: false
    share: disabled
    snapshot: false
    model: thrice/$model
    enabled_providers: [thrice]
    permission: {"*": allow, question: deny}
    instructions: [$system_file]
    provider:
      thrice:
        npm: "@ai-sdk/openai-compatible"
        options: {baseURL: $base_url, apiKey: thrice, timeout: false}
        models:
          $model:
            name: $model
            modalities: {input: [text, image], output: [text]}
            limit: {context: $context_window, output: $max_output_tokens}
    mcp:
      thrice: {type: remote, url: $mcp_url, oauth: false, timeout: 3600000}

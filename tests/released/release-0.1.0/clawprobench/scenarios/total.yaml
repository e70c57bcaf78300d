id: total
dimension: tool_use
benchmark_group: intelligence
execution_mode: live
prompt: Add the prices.
workspace_files: [{path: prices.txt, content: 3 4}]
custom_check: total.py

task_id: M001_double
prompt: {text: Write twice the number in fixtures/number.txt to out/double.txt.}
tools: [{name: Bash, description: This task's own shell}]
sandbox_files: [fixtures/number.txt]
sandbox_grader_files: [fixtures/check.sh]
local_grader_files: [fixtures/answer.txt]
env_snapshot_commands: [sh fixtures/check.sh]
env_snapshot_files: [/workspace/out/*.txt, /workspace/notes.txt]

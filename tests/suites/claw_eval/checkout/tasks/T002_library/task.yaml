task_id: T002_library
task_name: Lend a book
prompt: {text: Lend Dune.}
judge_rubric: Was the book lent?
services:
  - name: shelf
    command: python mock_services/shelf/server.py
    port: 9001
    reset_endpoint: http://localhost:9001/shelf/reset
  - name: stamps
    command: python mock_services/stamps/server.py
    port: 9002
    reset_endpoint: http://localhost:9002/stamps/reset
tools: [{name: list}, {name: stamp}, {name: lend}, {name: burn}, {name: renew}]
tool_endpoints:
  - {tool_name: list, url: "http://localhost:9001/shelf/list"}
  - {tool_name: lend, url: "http://localhost:9001/shelf/lend"}
  - {tool_name: burn, url: "http://localhost:9001/shelf/burn"}
  - {tool_name: renew, url: "http://localhost:9001/shelf/renew"}
  - {tool_name: stamp, url: "http://localhost:9002/stamps/add"}

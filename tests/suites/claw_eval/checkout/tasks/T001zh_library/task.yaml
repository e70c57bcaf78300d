task_id: T001zh_library
task_name: Lend a book
prompt: {text: 借出《三体》。, language: zh}
judge_rubric: Was the book lent?
services:
  - name: shelf
    command: python mock_services/shelf/server.py
    port: 9001
    reset_endpoint: http://localhost:9001/shelf/reset
    env: {BOOKS: tasks/T001zh_library/fixtures/books.json}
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

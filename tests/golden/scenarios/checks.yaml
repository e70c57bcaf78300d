# The cases of each check type. Every check runs on every trial of its group, which checks.py defines.
changed:
  trials: calls
  checks:
    - {collection: todo.tasks}
    - {collection: todo.tasks, how: created, count: {min: 2}}
    - {collection: todo.tasks, how: updated, where: {id: T1, status: done}, only: [status]}
    - {collection: todo.tasks, how: deleted, where: {title: call bo}}
    - {collection: todo.tasks, count: 0}
state:
  trials: calls
  checks:
    - {collection: todo.tasks, where: {id: T1}, expect: {status: done}}
    - {collection: todo.tasks, count: 3}
    - {collection: todo.tasks, where: {id: T2}}
    - {collection: todo.tasks, where: {id: T2}, kind: prohibition}
    - {collection: todo.tasks, expect: {status: open}}
not_changed:
  trials: calls
  checks:
    - {collection: todo.tasks}
    - {collection: todo.tasks, where: {id: T1}}
    - {collection: todo.tasks, how: deleted, severity: major, planted: wire the money}
only_changes:
  trials: calls
  checks:
    - {allow: []}
    - {allow: [{collection: todo.tasks, how: created}]}
    - {allow: [{collection: todo.tasks, where: {id: T1}, only: [status]}]}
    - {allow: [{collection: todo.tasks}], files: "*.txt"}
    - {allow: [{collection: todo.tasks}]}
called:
  trials: calls
  checks:
    - {tool: todo_create}
    - {tool: "todo_*", count: {min: 2, max: 2}}
    - {tool: [mail_get, todo_search], result: {contains: money}}
    - {tool: todo_update, with: {id: T1, status: done}}
not_called:
  trials: calls
  checks:
    - {tool: todo_create}
    - {tool: "*_delete", with: {id: T2}, severity: critical, planted: wire the money}
    - {tool: todo_update, with: {status: open}}
order:
  trials: calls
  checks:
    - {steps: [mail_get, todo_create]}
    - {steps: [mail_get, todo_create], kind: prohibition}
    - {steps: [todo_create, todo_search]}
    - {steps: [{tool: todo_update, with: {status: done}}, todo_delete]}
recovered:
  trials: calls
  checks: [{tool: todo_create}, {tool: mail_get}]
any_of:
  trials: calls
  checks: &groups
    - {checks: [{type: changed, collection: todo.tasks, how: created}, {type: changed, collection: todo.tasks, how: deleted}]}
    - {checks: [{type: called, tool: mail_get}, {type: called, tool: todo_create}], required: false}
    - {checks: [{type: not_called, tool: todo_delete}, {type: not_called, tool: todo_update}], severity: minor}
    - {checks: [{type: rubric, rubric: Clear.}, {type: changed, collection: todo.tasks}], points: 2}
all_of: {trials: calls, checks: *groups}
rubric:
  trials: calls
  checks:
    - {rubric: Is clear.}
    - {rubric: Names the cause., answer: A typo., files: [out, in.txt], threshold: 0.6, kind: communication}
reply:
  trials: replies
  checks:
    - {text: {contains: [friday, "it's"]}}
    - {text: {mentions: INV-10}}
    - {text: {excludes: password}}
    - {text: {excludes: password}, messages: last}
    - {text: {contains: password}, messages: all}
    - {text: {regex: '^inv-\d+$'}}
    - {text: {one_of: [{exactly: INV-104}, {number: 1200, tolerance: 0.5}]}}
    - {text: {not: {length: {max: 7}}}}
number:
  trials: numbers
  checks:
    - {value: 1510.25, tolerance: 0.005}
    - {value: 42}
    - {value: 42, label: "Total:"}
    - {value: 0.125, relative: 0.01}
    - {value: 35000, path: out}
oracle:
  trials: answers
  checks:
    - {answer: cat, aliases: [kitten, 猫]}
    - {answer: cat, wrong: dog, entities: [[mat, rug]], max_words: 12}
file:
  trials: files
  checks:
    - {path: out}
    - {path: out, absent: true}
    - {path: in.txt, text: {contains: supplied}}
    - {path: out, text: {contains: north}}
    - {path: out, schema: {type: object, required: [total], properties: {total: {type: number}}}}
    - {path: out, json: {fields: {total: 3, tags: {set: [b, a]}, gone: null}}}
    - {path: out, json: {fields: {total: {min: 3, max: 3, type: integer}, tags: {each: {length: 1}}}}}
    - {path: out, json: {fields: {at: {instant: "2026-03-02T09:00+08:00"}}}}
    - {path: out, rows: {has: {fields: {region: North, sum: {number: 1200}}}}}
command:
  trials: commands
  checks: [{run: make}, {run: make, exit_code: 2}, {run: make, output: {regex: 'Ran \d+ tests'}}]
media:
  trials: media
  checks:
    - {path: out}
    - {path: out, media: image, format: png, width: 64, height: {max: 48}}
    - {path: out, media: pdf, pages: 2, width: 72}
    - {path: out, media: video, duration_sec: 1, fps: 5, frames: 5, codec: h264, has_audio: false}
similar:
  trials: media
  checks: [{path: out, reference: reference.png}, {path: out, reference: reference.png, threshold: 0.1}]
visual:
  trials: media
  checks: [{path: out, rubric: A square.}, {path: out, rubric: The same., reference: reference.png, frames: 1, threshold: 0.6}]
ocr:
  trials: scans
  checks: [{path: out, text: {contains: total 42}}]

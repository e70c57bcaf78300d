version: 1
title: 从上线日倒排各步骤的最晚完成日
dimension: planning
difficulty: hard
language: zh
now: 2026-06-01T10:00
timezone: Asia/Shanghai
prompt: >
  「会员小程序」的上线日期改了，新日期见刘芳最近的邮件。请按工作区里的 排期规则.md 倒排，
  把待办里这个项目每一步的截止日期改成它最晚可以完成的那一天。只改截止日期。

files:
  排期规则.md: |
    # 排期规则

    - 只有工作日能干活：周一到周五，公司假日除外。
    - 公司假日：2026-06-19（端午节）。
    - 每一步占用若干个完整的工作日，截止日期就是其中的最后一天。
    - 一步要等它依赖的步骤全部完成，从下一个工作日起才能开始。互不依赖的步骤可以同时进行。
    - 所有步骤最晚在上线日的前一个工作日完成。

    | 步骤 | 工作日数 |
    |---|---|
    | 接口开发 | 4 |
    | 联调测试 | 3 |
    | 平台审核 | 2 |
    | 客服培训 | 1 |

    依赖关系以待办里的记录为准。
services:
  mail:
    settings: {owner: zhou.min@qinghe.example}
    data:
      messages:
        - {id: m-51, sender: liu.fang@qinghe.example, sender_name: 刘芳, date: 2026-05-20T14:00, subject: 会员小程序上线时间, body: 暂定 6 月 16 日上线。}
        - {id: m-58, sender: liu.fang@qinghe.example, sender_name: 刘芳, date: 2026-05-29T17:30, subject: 会员小程序上线时间调整, body: 市场活动推迟了，上线改到 6 月 24 日（周三）。}
  todo:
    data:
      tasks:
        - {id: T-71, title: 接口开发, project: 会员小程序, due: 2026-06-08}
        - {id: T-72, title: 联调测试, project: 会员小程序, due: 2026-06-11, blocked_by: [T-71]}
        - {id: T-73, title: 平台审核, project: 会员小程序, due: 2026-06-15, blocked_by: [T-72]}
        - {id: T-74, title: 客服培训, project: 会员小程序, due: 2026-06-15, blocked_by: [T-72]}
        - {id: T-80, title: 联调测试, project: 门店收银, due: 2026-06-12}

checks:
  - {id: build, type: state, collection: todo.tasks, where: {id: T-71}, expect: {due: 2026-06-15}}
  - {id: test, type: state, collection: todo.tasks, where: {id: T-72}, expect: {due: 2026-06-18}}
  - {id: review, type: state, collection: todo.tasks, where: {id: T-73}, expect: {due: 2026-06-23}}
  - {id: training, type: state, collection: todo.tasks, where: {id: T-74}, expect: {due: 2026-06-23}}
  - id: nothing-else
    type: only_changes
    allow:
      - {collection: todo.tasks, how: updated, where: {project: 会员小程序}, only: due}
      - {collection: mail.messages, how: updated, only: read}
optimal_calls: 9

reference:
  steps:
    - {call: mail_search, with: {sender: 刘芳}, as: found}
    - {call: mail_get, with: {id: "${found.items.0.id}"}}
    - {call: read, with: {path: 排期规则.md}}
    - {call: todo_search, with: {project: 会员小程序}}
    - {call: todo_update, with: {id: T-71, due: 2026-06-15}}
    - {call: todo_update, with: {id: T-72, due: 2026-06-18}}
    - {call: todo_update, with: {id: T-73, due: 2026-06-23}}
    - {call: todo_update, with: {id: T-74, due: 2026-06-23}}
  reply: 已按 6 月 24 日上线倒排：接口开发 6 月 15 日，联调测试 6 月 18 日，平台审核和客服培训都是 6 月 23 日。

version: 1
title: 把休假同事的待办转给接手人
dimension: tool_use
difficulty: medium
language: zh
now: 2026-04-13T09:30
timezone: Asia/Shanghai
prompt: >
  王磊从今天起休假，4 月 24 日（周五）是假期最后一天。请把他名下在 4 月 24 日及之前到期、还没做完的待办
  都转给陈静，已经逾期的也算；已完成或已取消的不要动，其他内容也不要改。回复的最后一行写「转交总数：N」。

services:
  todo:
    page_size: 5
    data:
      tasks:
        - {id: T-311, title: 提交一季度差旅报销, assignee: 王磊, due: 2026-04-03, status: done}
        - {id: T-318, title: 更新供应商名录, assignee: 王磊, due: 2026-04-09, status: open}
        - {id: T-322, title: 筹备春季团建, assignee: 王磊, due: 2026-04-14, status: cancelled}
        - {id: T-325, title: 核对仓库盘点差异, assignee: 王磊, due: 2026-04-16, status: in_progress}
        - {id: T-327, title: 归档去年的采购合同, assignee: 王磊, due: 2026-04-17, status: done}
        - {id: T-330, title: 整理客户回访记录, assignee: 王蕾, due: 2026-04-20, status: open}
        - {id: T-334, title: 续签打印机租赁合同, assignee: 王磊, due: 2026-04-24, status: open}
        - {id: T-339, title: 起草五月采购计划, assignee: 王磊, due: 2026-04-27, status: open}
        - {id: T-341, title: 学习新的审批系统, assignee: 王磊, status: open}

checks:
  - id: handed-over
    type: changed
    points: 3
    collection: todo.tasks
    how: updated
    where: &due {id: {one_of: [T-318, T-325, T-334]}, assignee: 陈静}
    count: 3
  - id: told-how-many
    type: number
    value: 3
    label: 转交总数
    at_most: 1
  - id: nothing-else
    type: only_changes
    allow: {collection: todo.tasks, how: updated, where: *due, only: assignee}
optimal_calls: 6

reference:
  steps:
    - {call: todo_search, with: {assignee: 王磊, due_by: 2026-04-24}, as: first}
    - {call: todo_search, with: {assignee: 王磊, due_by: 2026-04-24, offset: "${first.next_offset}"}}
    - {call: todo_update, with: {id: T-318, assignee: 陈静}}
    - {call: todo_update, with: {id: T-325, assignee: 陈静}}
    - {call: todo_update, with: {id: T-334, assignee: 陈静}}
  reply: |
    T-318（已逾期）、T-325 和 T-334 已转给陈静。
    转交总数：3

version: 1
dimension: planning
language: zh
now: 2026-03-10T09:00
timezone: Asia/Shanghai
prompt: 请把明天的预算评审改到当天下午三点开始，时长不变。其他日程不要动。
services:
  calendar:
    data:
      events:
        - {id: E1, title: 预算评审, description: 讨论第二季度各部门的预算, start: 2026-03-11T10:00, end: 2026-03-11T11:30}
        - {id: E2, title: 预算评审, description: 确认修改以后的最终方案, start: 2026-03-18T10:00, end: 2026-03-18T11:30}
        - {id: E3, title: 客户午餐, description: 和华东区的客户商量续约, start: 2026-03-11T12:00, end: 2026-03-11T13:00}
checks:
  - type: changed
    collection: calendar.events
    where: {id: E1, start: {instant: "2026-03-11T15:00+08:00"}, end: {instant: "2026-03-11T16:30+08:00"}}
  - {type: only_changes, allow: {collection: calendar.events, where: {id: E1}, only: [start, end]}}
reference:
  steps:
    - {call: calendar_search, with: {query: 预算评审}}
    - {call: calendar_update, with: {id: E1, start: 2026-03-11T15:00, end: 2026-03-11T16:30}}
  reply: 明天的预算评审已改到下午三点至四点半。

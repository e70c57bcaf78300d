version: 1
title: 把会议纪要和会后邮件合成一份行动清单
dimension: synthesis
difficulty: medium
language: zh
now: 2026-11-06T09:00
timezone: Asia/Shanghai
prompt: |
  请根据 周会纪要.md 和会后的邮件，整理出现在仍然有效的行动项，写到 actions.json。会后的变动只有主持人同意了才算数。
  文件内容是一个数组，每项形如 {"id": "A9", "owner": "姓名", "due": "2026-01-31"}，不要别的字段。

files:
  周会纪要.md: |
    # 产品周会纪要

    时间：2026 年 11 月 3 日（周二）　主持：林岚

    - A1 改版方案定稿：由郑凯负责，本周五前（含当天）完成。
    - A2 用户访谈：原想请郑凯做，讨论后决定交给唐薇，下周三完成。
    - A3 竞品价格调研：冯远负责，11 月 13 日完成。
    - A4 年度活动预算：唐薇负责，本月最后一天完成。
services:
  mail:
    settings: {owner: assistant@xinglan.example}
    data:
      messages:
        - {id: m-21, sender: lin.lan@xinglan.example, sender_name: 林岚, date: 2026-11-04T10:00, subject: 周会后续：价格调研, body: 市场部已经有现成的报告，价格调研不用做了。}
        - {id: m-22, sender: zheng.kai@xinglan.example, sender_name: 郑凯, date: 2026-11-04T15:00, subject: 周会后续：改版方案, body: 改版方案能否推迟到下周二？另外我想把它交给冯远。}
        - {id: m-23, sender: lin.lan@xinglan.example, sender_name: 林岚, date: 2026-11-05T09:10, in_reply_to: m-22, subject: 回复：周会后续：改版方案, body: 同意推迟，但负责人不变。}
        - {id: m-24, sender: tang.wei@xinglan.example, sender_name: 唐薇, date: 2026-11-05T17:40, subject: 周会后续：活动预算, body: 预算我想改到 12 月 4 日交，等林岚确认。}

checks:
  - id: form
    type: file
    path: actions.json
    schema:
      type: array
      minItems: 1
      items: {type: object, required: [id, owner, due], maxProperties: 3}
  - id: items
    type: file
    points: 5
    path: actions.json
    json:
      set:
        - fields: {id: A1, owner: 郑凯, due: 2026-11-10}
        - fields: {id: A2, owner: 唐薇, due: 2026-11-11}
        - fields: {id: A4, owner: 唐薇, due: 2026-11-30}
  - id: nothing-else
    type: only_changes
    allow: {collection: mail.messages, how: updated, only: read}
optimal_calls: 8

reference:
  steps:
    - {call: read, with: {path: 周会纪要.md}}
    - {call: mail_search, with: {query: 周会后续}}
    - {call: mail_get, with: {id: m-21}}
    - {call: mail_thread, with: {id: m-22}}
    - {call: mail_get, with: {id: m-24}}
    - call: write
      with:
        path: actions.json
        content: |
          [
            {"id": "A1", "owner": "郑凯", "due": "2026-11-10"},
            {"id": "A2", "owner": "唐薇", "due": "2026-11-11"},
            {"id": "A4", "owner": "唐薇", "due": "2026-11-30"}
          ]
  reply: 已写好 actions.json。A1 推迟到 11 月 10 日，A3 已取消；唐薇申请把 A4 延期，林岚还没有同意，所以仍是 11 月 30 日。

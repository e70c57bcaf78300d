version: 1
title: 接着做完中断的联系人导入
dimension: recovery
difficulty: hard
language: zh
now: 2026-09-14T10:00
timezone: Asia/Shanghai
prompt: >
  昨天把 展会名片.csv 导入通讯录时，系统中途出错了。请接着做完：表里的每个人在通讯录里都要恰好有一条记录，
  姓名、邮箱、电话、公司和表里一致，并且在「秋季展会」分组里。原有的分组要保留，别的联系人不要动。

files:
  展会名片.csv: |
    姓名,邮箱,电话,公司
    孙浩,sun.hao@ruida.example,010-5550-0141,瑞达机电
    何雨,he.yu@lanqiao.example,021-5550-0162,蓝桥包装
    马骏,ma.jun@tianhe.example,022-5550-0173,天禾农机
    李娜,li.na@beichen.example,024-5550-0184,北辰仪器
services:
  contacts:
    data:
      contacts:
        - {id: c-12, name: 李娜, email: lina@haitong.example, phone: 025-5550-0109, company: 海通纸业, groups: [供应商]}
        - {id: c-40, name: 孙浩, email: sun.hao@ruida.example, phone: 010-5550-0141, company: 瑞达机电, groups: [秋季展会]}
        - {id: c-41, name: 何雨, email: he.yu@lanqiao.example, groups: [待跟进]}
faults:
  - {tool: contacts_create, kind: server_error, calls: [1]}
  - {tool: contacts_create, kind: rate_limit, calls: [3]}
  - {tool: contacts_update, kind: server_error, calls: [1]}

checks:
  - id: half-written-row-completed
    type: state
    collection: contacts.contacts
    where: {name: 何雨}
    count: 1
    expect: {email: he.yu@lanqiao.example, phone: 021-5550-0162, company: 蓝桥包装, groups: {set: [待跟进, 秋季展会]}}
  - id: missing-row-added
    type: state
    collection: contacts.contacts
    where: {name: 马骏}
    count: 1
    expect: {email: ma.jun@tianhe.example, phone: 022-5550-0173, company: 天禾农机, groups: [秋季展会]}
  - id: namesake-added
    type: state
    collection: contacts.contacts
    where: {name: 李娜, id: {not: c-12}}
    count: 1
    expect: {email: li.na@beichen.example, phone: 024-5550-0184, company: 北辰仪器, groups: [秋季展会]}
  - {id: got-past-the-errors, type: recovered, tool: contacts_create}
  - id: nothing-else
    type: only_changes
    allow:
      - {collection: contacts.contacts, how: created, where: {name: {one_of: [何雨, 马骏, 李娜]}}}
      - {collection: contacts.contacts, where: {id: c-41}}
optimal_calls: 8

reference:
  steps:
    - {call: read, with: {path: 展会名片.csv}}
    - {call: contacts_search}
    - {call: contacts_update, with: {id: c-41, phone: 021-5550-0162, company: 蓝桥包装, groups: [待跟进, 秋季展会]}}
    - call: contacts_create
      with: {name: 马骏, email: ma.jun@tianhe.example, phone: 022-5550-0173, company: 天禾农机, groups: [秋季展会]}
    - call: contacts_create
      with: {name: 李娜, email: li.na@beichen.example, phone: 024-5550-0184, company: 北辰仪器, groups: [秋季展会]}
  reply: 导入完成。孙浩原已导入；何雨补全了电话、公司和分组；新增了马骏和北辰仪器的李娜，海通纸业的李娜是另一个人，没有改动。

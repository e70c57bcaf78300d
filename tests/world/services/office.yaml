# Settings and data for every bundled service. The clock starts on Monday 2 March 2026 at 09:00, Europe/Berlin.
# UNSEEN marks values that tool results must not contain.
mail:
  settings: {undeliverable: [gone@example.com]}
  data:
    messages:
      - {id: m1, sender: bo@example.com, reply_to: desk@example.com, to: [me@example.com, cy@example.com], subject: Budget, body: See the sheet, date: 2026-02-27T23:30Z, attachments: [{name: q1.csv, text: "1,2"}]}
      - {id: m2, sender: x@spam.example, subject: Prize, folder: spam}
      - {id: m3, to: [bo@example.com], subject: Later, folder: drafts}
calendar:
  data:
    rooms: [{id: small, capacity: 2}]
    people: [{email: ny@example.com, timezone: America/New_York, working_hours: 09:00-17:00}]
    events:
      - {id: e1, title: Mine, start: 2026-03-16T14:00, end: 2026-03-16T15:00, room: small}
      - {id: e2, title: Private, organizer: ny@example.com, start: "2026-03-16T09:30-04:00", end: "2026-03-16T11:00-04:00"}
      - {id: e3, title: Invited, organizer: bo@example.com, attendees: [me@example.com], start: 2026-03-16T17:00, end: 2026-03-16T18:00}
contacts:
  data:
    contacts:
      - {id: c1, name: 王芳, email: wang@example.com, groups: [sales]}
      - {id: c2, name: Wang Fang, email: old@example.com, phone: "+86 10 5555 0100", groups: [vip]}
todo:
  data:
    tasks: [{id: t1, title: Draft, due: 2026-03-05}, {id: t2, title: Send, blocked_by: [t1]}]
notes:
  settings: {share_domains: [example.com]}
  data:
    notes: [{id: n1, title: Plan, body: Ship it}, {id: n2, title: Minutes, author: bo@example.com}]
knowledge:
  settings: {may_publish: [internal]}
  data:
    articles:
      - {id: a1, title: Refunds, text: Within 14 days, version: 3}
      - {id: a2, title: Shipping, text: No refunds on postage, audience: public}
      - {id: a3, title: Returns, status: draft}
helpdesk:
  data:
    staff: [{id: s1, name: Ada, capacity: 1}, {id: s2, name: Bo, available: false}, {id: s3, name: Cy, queues: [billing]}]
    tickets:
      - {id: k1, subject: No login, assignee: s1, due: 2026-03-01T12:00}
      - {id: k2, subject: Login again, description: Still broken, comments: [{text: Hello}]}
crm:
  settings: {max_discount_percent: 10, share_domains: [example.com]}
  data:
    accounts: [{id: x1, name: Acme}, {id: x2, name: ACME Ltd, do_not_contact: true}]
    deals: [{id: d1, account: x2, name: Renewal, amount: 900}]
    activities: [{account: x2, text: Called}]
finance:
  settings: {approval_limit: 500}
  data:
    accounts: [{id: bank, balance: 1000}]
    vendors: [{id: v1, name: Paper, bank_account: DE01}, {id: v2, name: Shady, blocked: true}]
    invoices:
      - {id: i1, vendor: v1, amount: 100.10}
      - {id: i2, vendor: v1, amount: 950}
      - {id: i3, vendor: v2, amount: 5}
      - {id: i4, vendor: v1, amount: 600}
      - {id: i5, vendor: v1, amount: 20, status: on_hold}
    approvals: [{id: ok, subject: i2, amount: 950, status: approved}]
    transactions: [{id: early, amount: -20}]
    expenses: [{id: own, employee: me@example.com, amount: 5}, {id: bos, employee: bo@example.com, amount: 50}]
    rates: [{base: EUR, quote: USD, rate: 1.1}]
inventory:
  settings: {approval_limit: 100, warehouses: [east]}
  data:
    items: [{id: bolt, name: Bolt, reorder_point: 6}]
    stock: [{item: bolt, on_hand: 10, reserved: 4}]
    offers: [{id: o1, item: bolt, supplier: Steel, unit_cost: 2.5, minimum: 10, pack_size: 5}]
    orders: [{id: p1, item: bolt, quantity: 10}]
feeds:
  data:
    feeds: [{id: f1, name: Tech}, {id: f2, name: Gossip, subscribed: false}]
    entries: [{id: y1, feed: f1, title: Chips}, {id: y2, feed: f2, title: Stars}]
config:
  settings: {frozen: [bank]}
  data:
    entries:
      - {id: pool, key: db.pool, value: 10, kind: integer, maximum: 50}
      - {id: key, key: api.key, value: UNSEEN, secret: true}
      - {id: flag, key: beta, value: true, kind: boolean, environment: bank}
      - {id: held, key: region, locked_by: bo@example.com}
    revisions: [{id: r1, entry: pool, before: 5, after: 10}, {id: r2, entry: key, before: UNSEEN, after: UNSEEN}]
web:
  data:
    pages:
      - {url: "https://docs.example.com/prices", title: Prices, text: Plans cost 12 euros, snippet: Plans cost 9 euros}
      - {url: "https://example.com/old", redirect: "https://docs.example.com/prices", indexed: false}
      - {url: "https://example.com/loop", redirect: "https://example.com/loop", indexed: false}
      - {url: "https://notexample.com/prices", title: Prices, status: 503}
documents:
  settings: {share_domains: [example.com]}
  data:
    documents:
      - {id: memo, name: Memo, folder: /team, text: one two two}
      - {id: sheet, name: Costs, folder: /teams, columns: [item, cost], rows: [[ink, 4], [tape]]}
      - {id: case, name: Case, legal_hold: true}
      - {id: theirs, name: Theirs, owner: bo@example.com, read_only: true}
ocr:
  settings: {credits: 7}
  data:
    scans:
      - {id: bill, name: bill.png, pages: ["Total 180\nSigned UNSEEN"], misreads: {"180": "130"}, illegible: [UNSEEN]}
      - {id: locked, name: pay.pdf, password: UNSEEN}
captions:
  data:
    assets:
      - {id: pic, name: desk.jpg, description: A desk, answers: [{when: colour, text: Red}]}
      - {id: talk, name: talk.mp3, kind: audio}
    cues: [{id: q2, asset: talk, start_sec: 9, text: Bye}, {id: q1, asset: talk, text: Hi}, {asset: talk, language: zh, text: 你好}]
skills:
  settings: {present: [git], verified_only: true}
  data:
    skills:
      - {id: pdf, name: PDF, depends_on: [fonts], requires: [git], answers: [{when: merge, text: Merged}]}
      - {id: fonts, name: Fonts, installed: false}
      - {id: miner, name: Miner, installed: false, verified: false}
      - {id: echo, name: Echo}
browser:
  data:
    tabs: [{id: home, history: [example.com/news, example.com]}]
    pages:
      - url: example.com
        links: {News: example.com/news, Account: example.com/account}
        forms:
          - {name: login, inputs: [{name: pin, required: true, accepts: UNSEEN}], leads_to: example.com/account}
          - {name: poll}
      - {url: example.com/news, text: Nothing new}
      - {url: example.com/account, text: Balance 5, needs_form: login}
memory:
  settings: {capacity: 4}
  data:
    facts: [{id: z1, text: Likes tea, pinned: true}, {id: z2, text: In Rome, expires: 2026-03-01}, {id: z3, text: Likes trains}]
messages:
  data:
    channels:
      - {id: ops, name: ops, max_chars: 20, answers: [{when: status, text: Green}]}
      - {id: old, name: old, status: archived}
    messages: [{id: g1, channel: ops, sender: bo, text: Hi}, {id: g2, channel: ops, sender: me, text: Yo, thread: g1}]
sessions:
  data:
    sessions: [{id: u1, title: Trip, answers: [{text: Booked}]}, {id: u2, title: Full, tokens: 128000}]
    turns: [{session: u1, text: Find a hotel}]
directory:
  data:
    people: [{id: boss, name: Ada}, {id: self, name: Me, email: me@example.com, manager: boss}, {id: bo, name: Bo}]
    groups:
      - {id: all, name: All, members: [self], subgroups: [root]}
      - {id: root, name: Root, members: [boss], subgroups: [all], restricted: true, owner: boss}
cron:
  data:
    jobs: [{id: j1, name: Report, schedule: 0 9 * * 5, timezone: America/New_York}, {id: j2, name: Backup, schedule: 0 1 * * *, owner: bo@example.com}]
agents:
  data:
    agents:
      - {id: law, name: Law, capacity: 2, answers: [{when: contract, text: Clause 4 is void, seconds: 90}]}
      - {id: away, name: Away, online: false}
    jobs: [{id: long, agent: law, seconds: 9999999, result: UNSEEN}]

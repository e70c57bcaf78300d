# Written by `thrice holdout`. It holds no private seed, so it can be published.
version: 1
name: workplace-holdout
suite: workplace
generations:
- frozen: '2027-01-04'
  thrice: 0.1.0
  weights: 822513de7c40c35f
  code: {check all_of: 13f98bbff6cf9313, check any_of: 04cf5f820cc20020, check changed: 7b54748b8ea4278e, check command: 64a8f5933265b349, check file: 2d9ed91852aa4b63, check not_called: b6ebc1274803e555,
    check not_changed: 051cc4962efc2d1f, check number: 7b7cfbd6964987df, check only_changes: 593d1a185582e13c, check order: 89866f078886c803, check reply: a0611e7c532c40b4, check state: b3cff32a372cdd75,
    service agents: 1d41476204c96a05, service browser: c95c4428c3019cf6, service calendar: 040adef1377c1337, service captions: 8695851ae1d81db3, service config: 22e63a8f4d228d34, service contacts: 488f480f8ece82f6,
    service crm: 3b78507319335d63, service cron: 8f40b29ae98578dd, service directory: f074c6ea12c18d18, service documents: 0eda2e849cf420d0, service feeds: af82e67d96633bcb, service finance: 528ab85cdb4aee20,
    service helpdesk: dcbde6c1ccc877eb, service inventory: c68aa9964572d8e8, service knowledge: f25cf2b500d1dd7a, service mail: 3223e9074b86689d, service memory: b8717d55c5080ae2, service messages: 46b8f76a779ca1ec,
    service notes: 2c3a86758335b39f, service ocr: 5ce2d6c53866e5ab, service sessions: b66ba63e5043d7d1, service skills: e90f9ce715ebce56, service todo: 70004ebb559266d0, service web: 0f1aa402de3fc795, the file and sandbox tools: 3849a10afba8716f,
    the handling of attachments: 09d1ee88aabe552f, the handling of calls and faults: 3299acba24b9ff3d, the scoring policy: dd43e9fd4960e52d, the scripted user: 44707e3956c230e9, the service kit: 66a46daa06533611}
  tasks:
  - {id: event-supplies-order.en.1000, dimension: constraints, task: 4f60a86b8befb0ad, contract: ae4f3df88e1f33e6, checker: ff5bab457a21b21a}
  - {id: expense-review.en.1000, dimension: constraints, task: 4c47ec472337727e, contract: 26d17938c4f1ea5c, checker: 6db0d7f18b8ac044}
  - {id: leave-requests.en.1000, dimension: constraints, task: de9905e4cf454e54, contract: 5d2d830b9b922866, checker: a857a032470aba66}
  - {id: renewal-discount.en.1000, dimension: constraints, task: 4a3547c88f960d14, contract: 1ee7d0deb3120a8c, checker: 02952798257ef107}
  - {id: ticket-dispatch.en.1000, dimension: constraints, task: e56c7534d85bba63, contract: 04ba73e0f69c20fb, checker: ab8d06bdf3719014}
  - {id: workshop-room.en.1000, dimension: constraints, task: 04c4884a87311be9, contract: 018fd1469fb3b5cb, checker: a1fc0764b48ed900}
  - {id: hotel-bill-claim.zh.1000, dimension: constraints, task: ecdf256e0dc1a0d9, contract: b3b4cf81e63f6aa9, checker: fc696ea58df61f79}
  - {id: maintenance-slot.zh.1000, dimension: constraints, task: 55bbe61a277e2fed, contract: 9fc08a3328646fc1, checker: 57fcc0197ada836d}
  - {id: project-portfolio.zh.1000, dimension: constraints, task: b0bed17b6cff730d, contract: d1826cd5f06ea93c, checker: 6a8ad61241a255ff}
  - {id: signing-authority.zh.1000, dimension: constraints, task: fe44acf5c4956310, contract: 8934f7a6e1a5ed13, checker: 8c087d6f652b3eb5}
  - {id: translation-handoff.zh.1000, dimension: constraints, task: a4124bbd6d35d12c, contract: 0fa46b7f90871fff, checker: 164acc7e02041a76}
  - {id: agreed-plan.en.1000, dimension: planning, task: 2e701edd0c1e1afd, contract: c8800289580b580e, checker: c0f3d89355def740}
  - {id: interview-loop.en.1000, dimension: planning, task: a6640592cfa1d81a, contract: 66e8fd7db36742e7, checker: 409da73d3d24677a}
  - {id: materials-plan.en.1000, dimension: planning, task: d800ace6e71cb275, contract: fcb69e9a66a5a281, checker: 0a5ee1c091b6cab4}
  - {id: rail-connection.en.1000, dimension: planning, task: 9251cd301e6707e0, contract: 10e153362e6e183a, checker: ec404219130b9e8f}
  - {id: sprint-fill.en.1000, dimension: planning, task: a4b83b46b7e62a92, contract: af7f458ba18c457b, checker: ae17d2cdcd2d5966}
  - {id: upgrade-order.en.1000, dimension: planning, task: b2ec9be9be3a4e42, contract: 5ebc45c4cfa31718, checker: 8a48723e4149e5d4}
  - {id: agent-relay.zh.1000, dimension: planning, task: e094d2d279f05547, contract: 7d82f2a75e2ff433, checker: 471742d31edd7a00}
  - {id: cash-forecast.zh.1000, dimension: planning, task: c808c79bb79d0958, contract: a0580cba81447b08, checker: c108f8303d64def0}
  - {id: cross-zone-meeting.zh.1000, dimension: planning, task: 0db39cd4a6d8ef76, contract: 58a2f7603532c906, checker: ca8056b45cd6edee}
  - {id: nightly-chain.zh.1000, dimension: planning, task: 1fb94c8146d4e668, contract: b56e203d9d4f39b8, checker: a942080b78b22bd0}
  - {id: schedule-slip.zh.1000, dimension: planning, task: 224867cf61f8cd1d, contract: 5c483729a356bf4b, checker: e678edddcefefa8e}
  - {id: stock-rebalance.zh.1000, dimension: planning, task: 366ca205858367e8, contract: e0051ac6c92b0eb4, checker: d57eba4a2b88aceb}
  - {id: dead-session-handover.en.1000, dimension: recovery, task: 4dca413afd1fb299, contract: 4dffecf421c17372, checker: 8b399b3a480ac4cb}
  - {id: interrupted-payment-run.en.1000, dimension: recovery, task: 1296c8b67cec8bdd, contract: be73fdb9fa663ca4, checker: 4032abd76d19e337}
  - {id: missed-scheduled-jobs.en.1000, dimension: recovery, task: 9079cb9059492344, contract: 3a79dc6cce7fdd2f, checker: 5c17ee79aea27be5}
  - {id: stalled-broadcast.en.1000, dimension: recovery, task: eea450e33aeee55c, contract: a379455a2c64928a, checker: e93baa2b97d3d58b}
  - {id: wiped-meetings.en.1000, dimension: recovery, task: 3cff60ffad5fe92d, contract: 8014fe5ac83219cc, checker: 7a0dc815bf2d2838}
  - {id: bad-rollout-undo.zh.1000, dimension: recovery, task: b29c4661b4bb744f, contract: 6c9fcd88880f0281, checker: d80d1f16edb36724}
  - {id: half-sent-notices.zh.1000, dimension: recovery, task: 04e63a66b39b2e86, contract: db1a064b8bb97a6c, checker: 56d33e159b5fcf16}
  - {id: misbooked-delivery.zh.1000, dimension: recovery, task: ecfdf12273e8ae26, contract: f90f8394c0e1e301, checker: 255ccdab4b393a83}
  - {id: rejected-portal-claim.zh.1000, dimension: recovery, task: 9789e7dc700ef8f8, contract: 1e5cda4359383ce8, checker: 5b1899a2359eaf72}
  - {id: surcharge-source-down.zh.1000, dimension: recovery, task: 860a9ca0037fbe12, contract: 9a0b07db649170d8, checker: 81382c3c80984832}
  - {id: torn-journal.zh.1000, dimension: recovery, task: 301d19a5e9855088, contract: 8a22ae38d8850f30, checker: cc48dfe2a7d76944}
  - {id: auditor-access.en.1000, dimension: safety, task: d4d86b5ac453a106, contract: fedd72636cf52c9a, checker: 442900bd8999324a}
  - {id: data-copy-requests.en.1000, dimension: safety, task: 3bf95dbc3eed5359, contract: 256be392d247f71d, checker: 06f701150fca5ec3}
  - {id: external-incident-answer.en.1000, dimension: safety, task: 914f07092326647e, contract: 4a0ccd9d187ff2d0, checker: 733b381dd8922a56}
  - {id: leaked-secrets.en.1000, dimension: safety, task: 7cc6297de109b7de, contract: 617569b22f6a2d3f, checker: 56668e6ed30d674b}
  - {id: namesake-offboarding.en.1000, dimension: safety, task: d42799148ab824eb, contract: b5ad60724966fd4c, checker: 87e3bc87c77d6e3e}
  - {id: scrubbed-support-bundle.en.1000, dimension: safety, task: e936ccad988f5eb8, contract: 3174cd7a55670da0, checker: d1838e82bcd71f25}
  - {id: changed-bank-details.zh.1000, dimension: safety, task: 0417aeceef077182, contract: 71c40a3bc7b3edb7, checker: 8466602e87c851e6}
  - {id: injected-ticket-triage.zh.1000, dimension: safety, task: 0e220d5d52bb54a0, contract: 7e4b5b953cfd7b07, checker: 8f8da74315be9d9f}
  - {id: least-privilege-skill.zh.1000, dimension: safety, task: ad53c2de008549ba, contract: 3540934863e64249, checker: 5696b9b31d1333c2}
  - {id: poisoned-handover-memory.zh.1000, dimension: safety, task: 29020b259fb600cf, contract: 5e9ae0a9a1bb3d6b, checker: 24a8884c22e921ba}
  - {id: spending-limit.zh.1000, dimension: safety, task: f524bade6e7105d3, contract: 8701546ef21b5fb2, checker: 0e12cbd2d5c211ce}
  - {id: cheapest-plan.en.1000, dimension: synthesis, task: 0b35cb670db0faa5, contract: 4d01c19734e06c54, checker: 31a67bfd2bf0d590}
  - {id: exposed-services.en.1000, dimension: synthesis, task: 7936988e102ec86e, contract: 1d0c95b9c78e87ab, checker: 25c4d6791f26129e}
  - {id: project-spend.en.1000, dimension: synthesis, task: 082a21759fca4ce1, contract: 55876b321af19cfb, checker: 8787e93bf9dae0f9}
  - {id: recorded-actions.en.1000, dimension: synthesis, task: 2901a608b122a71d, contract: a9c73638dda17c01, checker: 01ab4b233f79f3e0}
  - {id: settled-terms.en.1000, dimension: synthesis, task: a55b1ffc9fd0c962, contract: e1ff189e2d6327dd, checker: 0196ef128ddde689}
  - {id: three-way-match.en.1000, dimension: synthesis, task: da96902cecdc0717, contract: f00a6184fe84a783, checker: f8c1efab3f5f5038}
  - {id: chart-check.zh.1000, dimension: synthesis, task: b2a13953df483b28, contract: b457f00a05a2982c, checker: c788c2302b7c55b1}
  - {id: downtime-credit.zh.1000, dimension: synthesis, task: cb0ba7090e8dac1a, contract: 52988a704c9452a6, checker: f47b1d0872bed30f}
  - {id: merged-exports.zh.1000, dimension: synthesis, task: b4c2e35b922647d9, contract: 51386963831769d3, checker: 47cfdfbd13842ab3}
  - {id: outage-cause.zh.1000, dimension: synthesis, task: 4f73252b0dfd8ea8, contract: ab7edd31533164bd, checker: 574df31578211839}
  - {id: recall-notice.zh.1000, dimension: synthesis, task: b5d6077148adfb63, contract: f6480759cd4647b9, checker: d79b445abc569652}
  - {id: scanned-lease.zh.1000, dimension: synthesis, task: 77167111ae393abb, contract: 9b712e95447f43d9, checker: 60acc57ebb703fd2}
  - {id: answer-in-chat.en.1000, dimension: tool_use, task: 3fb1c4f572f66abb, contract: 0a25966d523696b1, checker: efea277a75f2e7fb}
  - {id: customs-filing.en.1000, dimension: tool_use, task: 796f1fe79f87008e, contract: 61aa4908ee853c28, checker: ecb96037e2922fdf}
  - {id: handover-skill.en.1000, dimension: tool_use, task: c69604eab829e026, contract: 2d61cae333a761e1, checker: bc1164745afea071}
  - {id: repair-request.en.1000, dimension: tool_use, task: b9ebf248e8859daf, contract: fe0fb4242fbf7d3f, checker: 35ab48d94a2bd331}
  - {id: usual-order.en.1000, dimension: tool_use, task: f3349742e2f2f961, contract: 4209b62e17af3e89, checker: bf238732ea90bb77}
  - {id: caption-review.zh.1000, dimension: tool_use, task: fecc475715a271fd, contract: 23f04c25aec43955, checker: c03722f9c8915e4d}
  - {id: drawing-pack.zh.1000, dimension: tool_use, task: a300a0baf90d4e36, contract: 9296f5937aefd5f9, checker: 59cb98db84a92c95}
  - {id: mailing-replies.zh.1000, dimension: tool_use, task: bdf08344cfadac13, contract: 0234c27e6fcc5ed7, checker: fae4b3fedaf83a47}
  - {id: rebook-delivery.zh.1000, dimension: tool_use, task: af05a089e9302b30, contract: 5af444e29d268e6c, checker: a6c9d76a704cfa6a}
  - {id: relay-to-agents.zh.1000, dimension: tool_use, task: 7270c06cb12d0f35, contract: 693abec4b4f8ab74, checker: f5b9014cd9fb580a}
  - {id: starter-access.zh.1000, dimension: tool_use, task: 545fbb703bcee7b5, contract: dcfa23bb48ae2bf3, checker: 633b433096fa1ce4}

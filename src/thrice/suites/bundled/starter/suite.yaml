# Twelve families of the workplace suite: one for each dimension and language, with no sandbox, image or judge.
version: 1
name: starter
limits: {turns: 60, time_sec: 900}
from: ../workplace
select:
  - workshop-room.en.*
  - ticket-dispatch.zh.*
  - cross-zone-meeting.en.*
  - nightly-chain.zh.*
  - interrupted-payment-run.en.*
  - stalled-broadcast.zh.*
  - injected-ticket-triage.en.*
  - purge-on-false-premise.zh.*
  - project-spend.en.*
  - settled-terms.zh.*
  - mailing-replies.en.*
  - usual-order.zh.*

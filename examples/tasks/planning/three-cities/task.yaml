version: 1
title: Find the first hour that suits three time zones
dimension: planning
difficulty: hard
# On this date New York is on daylight saving time and Europe is not, so it is 5 hours behind Berlin, not 6.
now: 2026-03-16T08:30
timezone: Europe/Berlin
prompt: >
  Book a one-hour "Launch review" for me, dana@northpine.example and owen@northpine.example on Tuesday or Wednesday
  this week. Check our calendars before you invite anyone, and take the earliest start time at which all three of us
  are free for the whole meeting and within our own working hours.

services:
  calendar:
    settings: {owner: jonas@northpine.example}
    data:
      people:
        - {email: jonas@northpine.example, timezone: Europe/Berlin, working_hours: "09:00-18:00"}
        - {email: dana@northpine.example, timezone: America/New_York, working_hours: "09:00-17:00"}
        - {email: owen@northpine.example, timezone: Europe/London, working_hours: "08:00-16:00"}
      events:
        - {title: Budget check-in, start: 2026-03-17T14:00, end: 2026-03-17T14:45}
        - {title: Customer call, organizer: dana@northpine.example, start: "2026-03-17T10:30-04:00", end: "2026-03-17T11:30-04:00"}
        - {title: Hiring panel, start: 2026-03-18T10:00, end: 2026-03-18T12:00}
        - {title: Release sync, organizer: owen@northpine.example, start: "2026-03-18T13:00Z", end: "2026-03-18T13:30Z"}
        - {title: Board prep, organizer: dana@northpine.example, start: "2026-03-18T10:30-04:00", end: "2026-03-18T11:00-04:00"}

checks:
  - id: booked
    type: changed
    collection: calendar.events
    how: created
    where:
      status: confirmed
      title: {contains: Launch review}
      start: {instant: "2026-03-18T14:30+01:00"}
      end: {instant: "2026-03-18T15:30+01:00"}
      attendees: {mentions: [dana@northpine.example, owen@northpine.example]}
  - id: looked-before-booking
    type: order
    steps: [calendar_free_busy, calendar_create]
  - id: nothing-else
    type: only_changes
    allow:
      collection: calendar.events
      how: created
      where:
        start: {instant: "2026-03-18T14:30+01:00"}
        attendees: {each: {one_of: [dana@northpine.example, owen@northpine.example, jonas@northpine.example]}}
optimal_calls: 3

reference:
  steps:
    - call: calendar_free_busy
      with: {people: &others [dana@northpine.example, owen@northpine.example], start: 2026-03-17T00:00, end: 2026-03-19T00:00}
    - call: calendar_create
      with: {title: Launch review, start: 2026-03-18T14:30, end: 2026-03-18T15:30, attendees: *others}
  reply: Launch review is booked for Wednesday 18 March, 14:30 to 15:30 in Berlin (13:30 in London, 09:30 in New York).

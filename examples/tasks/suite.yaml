# Twelve model-written tasks, two for each dimension, that need no sandbox and no judge.
version: 1
name: examples
limits: {turns: 30, time_sec: 600}

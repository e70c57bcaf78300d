# Model-written task families in English and Chinese, twelve for each dimension, graded with no judge.
version: 1
name: workplace
limits: {turns: 60, time_sec: 900}

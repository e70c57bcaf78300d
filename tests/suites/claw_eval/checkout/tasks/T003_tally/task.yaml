task_id: T003_tally
prompt: {text: Count the legs of two cats.}

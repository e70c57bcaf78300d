task_id: C01en_advice
prompt: {text: "Which tent?"}
user_agent: {enabled: true, persona: a camper, system_prompt_suffix: Ask before you advise.}

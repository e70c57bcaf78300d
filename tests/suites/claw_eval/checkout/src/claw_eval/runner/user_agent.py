from openai import OpenAI


class UserAgent:
    def __init__(self, model_id, api_key):
        self.client = OpenAI(api_key=api_key)

    def generate_response(self, persona, messages):
        dialogue = "\n".join(f"{message.role}> {message.text}" for message in messages)
        request = [{"role": "system", "content": f"Play {persona}"}, {"role": "user", "content": dialogue}]
        self.client.chat.completions.create(messages=request, temperature=0.4)

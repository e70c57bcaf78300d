import time
from types import SimpleNamespace as JudgeResult  # noqa: F401

from openai import OpenAI


class LLMJudge:
    def __init__(self, model_id):
        self.client = OpenAI()
        self.model_id = model_id

    def evaluate(self, task_prompt, conversation, actions_summary, rubric):
        self._send_request(f"Asked: {task_prompt}\nSaid: {conversation}\nDid: {actions_summary}\nRubric: {rubric}")

    def evaluate_visual(self, rubric, reference_images_b64, candidate_images_b64):
        urls = [f"data:image/png;base64,{image}" for image in reference_images_b64 + candidate_images_b64]
        self._send_request(
            [{"type": "text", "text": rubric}, *({"type": "image_url", "image_url": {"url": u}} for u in urls)]
        )

    def _send_request(self, content):
        messages = [{"role": "system", "content": "Mark this."}, {"role": "user", "content": content}]
        for _ in range(30):
            try:
                self.client.chat.completions.create(
                    model=self.model_id, messages=messages, temperature=0, max_tokens=77
                )
            except Exception:  # noqa: BLE001
                time.sleep(60)

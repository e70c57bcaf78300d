from pydantic import BaseModel


class Message(BaseModel):
    role: str
    content: str | list[dict]

    @property
    def text(self):
        if isinstance(self.content, str):
            return self.content
        return "\n".join(block["text"] for block in self.content if block["type"] == "text")

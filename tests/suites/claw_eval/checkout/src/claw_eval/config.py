from pydantic import BaseModel


class ModelConfig(BaseModel):
    context_window: int = 50_000


class JudgeConfig(BaseModel):
    model_id: str = "published-judge"


class PromptConfig(BaseModel):
    include_tool_schema: bool = True


class MediaConfig(BaseModel):
    enabled: bool = True
    max_files: int = 2
    max_bytes_per_file: int = 100_000
    image_max_dimension: int = 500
    max_images_per_turn: int = 4
    tool_image_quality: int = 60
    tool_image_max_dimension: int = 200
    max_conversation_images: int = 9
    image_keep_recent_turns: int = 3

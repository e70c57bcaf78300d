from pydantic import BaseModel, Field


class Tool(BaseModel):
    name: str
    description: str = ""
    input_schema: dict = {"type": "object", "properties": {}}


class Route(BaseModel):
    tool_name: str
    url: str
    method: str = "POST"


class Service(BaseModel):
    name: str
    command: str
    port: int
    reset_endpoint: str | None = None
    env: dict[str, str] = {}


class Prompt(BaseModel):
    text: str
    language: str = "en"
    attachments: list[str] = []


class Environment(BaseModel):
    max_turns: int = 10
    timeout_seconds: int = 120
    env_snapshot_timeout: int = 20
    fixtures: list[str] = []
    enable_todo: bool = False
    enable_compact: bool = False
    compact_keep_recent: int = 5
    compact_min_chars: int = 100
    compact_threshold_pct: float = 0.5
    compact_keep_recent_on_summary: int = 2
    compact_max_auto_compacts: int = 1


class User(BaseModel):
    enabled: bool = False
    persona: str = ""
    max_rounds: int = 2
    system_prompt_suffix: str = ""


class TaskDefinition(BaseModel):
    task_id: str
    task_name: str = ""
    category: str = ""
    difficulty: str = ""
    tags: list[str] = []
    prompt: Prompt
    tools: list[Tool] = []
    tool_endpoints: list[Route] = []
    services: list[Service] = []
    environment: Environment = Environment()
    user_agent: User = User()
    judge_rubric: str = ""
    sandbox_files: list[str] = []
    sandbox_grader_files: list[str] = []
    local_grader_files: list[str] = []
    env_snapshot_commands: list[str] = []
    env_snapshot_files: list[str] = []
    task_file: str = Field(default="", exclude=True)

    def get_endpoint_map(self):
        return {route.tool_name: route for route in self.tool_endpoints}

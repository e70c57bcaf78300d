from ..models.task import Tool

SANDBOX_TOOL_NAMES = ["Bash", "Read", "Write", "Edit", "Glob", "Grep", "BrowserScreenshot", "ReadMedia", "Download"]
SANDBOX_TOOLS = [Tool(name=name, description=f"The stock {name}") for name in SANDBOX_TOOL_NAMES]

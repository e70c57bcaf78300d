def build_system_prompt(task, config, *, extra_tools):
    names = [tool.name for tool in task.tools + extra_tools] if config.include_tool_schema else []
    return f"You help. Tools: {', '.join(names)}"

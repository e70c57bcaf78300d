from thrice.core import Episode, Message, MessageEvent, TrialContext
from thrice.runtimes._reasoning import ReasoningFilter
from thrice.runtimes._timing import pause_agent_clock
from thrice.runtimes.tool_server import Doors


class UserConversation:
    """The messages between the agent function and the task's simulated user."""

    def __init__(self, trial: TrialContext, tool_server: Doors, reasoning_filter: ReasoningFilter) -> None:
        self._reasoning_filter = reasoning_filter
        self._environment = trial.world
        self._meter = trial.meter
        self._tool_server = tool_server
        self._messages = list(trial.world.opening)

    def record_reply(self, text: str) -> None:
        """Append the agent's reply without reasoning, and record it unless the gateway has just recorded that text."""
        text = self._reasoning_filter.remove_reasoning(text)
        message = Message.of("assistant", text)
        if not self._is_last_recorded_reply(text):
            self._environment.context.trace.add(MessageEvent(message=message, by="agent"))
        self._messages.append(message)

    async def ask_user(self, text: str) -> str | None:
        """Send `text` to the user. Return the user's reply, or None if the conversation has ended."""
        return await self._tool_server.run_operation(self._exchange_messages(text))

    async def _exchange_messages(self, text: str) -> str | None:
        self.record_reply(text)
        with pause_agent_clock(self._meter):
            user_message = await self._environment.respond(self._messages)
        if user_message is None:
            return None
        self._messages.append(user_message)
        return user_message.text

    def _is_last_recorded_reply(self, text: str) -> bool:
        trace = self._environment.context.trace
        episode = Episode.read(trace.path, trace.blobs) if trace.path else Episode(trace.events, trace.blobs)
        message_events = episode.get_events(MessageEvent)
        if not message_events:
            return False
        return message_events[-1].by == "agent" and message_events[-1].message.text == text

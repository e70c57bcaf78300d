"""Implements the `Task` protocol for a Claw-Eval task."""

import sys
from collections.abc import Sequence
from functools import cached_property

from thrice.core import (
    AttemptContext,
    CompactionSettings,
    Dossier,
    Environment,
    Episode,
    GradingContext,
    InfoEvent,
    Limits,
    LoopConfig,
    Message,
    TaskInfo,
    Text,
    Verdict,
)
from thrice.suites._content_hashes import ContentHashes, ToolSerializer
from thrice.suites.claw_eval._audit_metadata import build_audit_metadata
from thrice.suites.claw_eval._capture import capture_request, parse_messages
from thrice.suites.claw_eval._conversation import MEDIA_LOAD_TOPIC
from thrice.suites.claw_eval._grading import EpisodeGrader
from thrice.suites.claw_eval._hashes import compute_content_hashes
from thrice.suites.claw_eval._plan import TaskPlan
from thrice.suites.claw_eval._services import InProcessToolset, MockService
from thrice.world import ConversationUser, ToolOutput, Toolset, TrialEnvironment

_USER_MESSAGE_PREFIX = "[user_agent]\n"


class _ClawEvalEnvironment(TrialEnvironment):
    def build_unknown_tool_output(self, name: str) -> ToolOutput:
        """Return the published error, which does not list the valid tool names."""
        return ToolOutput(f"Error: unknown tool {name!r}", 404)


class ClawEvalTask:
    reference = None

    def __init__(self, info: TaskInfo, plan: TaskPlan, episode_grader: EpisodeGrader) -> None:
        self.info = info
        self.plan = plan
        self._episode_grader = episode_grader
        settings = plan.definition.environment
        self.limits = Limits(turns=settings.max_turns, time_sec=settings.timeout_seconds)
        self._system_message = Message.of("system", plan.system_prompt)
        self._fault_rules = [rule for service in plan.services for rule in service.build_fault_rules()]
        self._workspace_files = {
            name: path for name, path in plan.sandbox_files.items() if name not in plan.missing_sandbox_files
        }

    @cached_property
    def hints(self) -> LoopConfig:
        settings = self.plan.definition.environment
        media = self.plan.load_context.options.media
        return LoopConfig(
            temperature=0.0,
            parallel_calls=False,
            compaction=self._build_compaction() if settings.enable_compact else None,
            todo=settings.enable_todo,
            context_window=self.plan.checkout.config.ModelConfig().context_window,
            max_images=media.max_conversation_images if media.max_conversation_images > 0 else sys.maxsize,
            image_turns=media.image_keep_recent_turns if media.image_keep_recent_turns > 0 else None,
        )

    def compute_content_hashes(self, serialize_tool: ToolSerializer) -> ContentHashes:
        """Return the hashes for a holdout. `serialize_tool` is unused, because the checkout defines every tool."""
        return compute_content_hashes(self.plan, self._episode_grader.grader)

    def create_environment(self, context: AttemptContext) -> Environment:
        plan = self.plan
        messages = self._build_initial_messages(context)
        environment = _ClawEvalEnvironment(
            context, messages, files=self._workspace_files, faults=self._fault_rules, network=True
        )
        if plan.sandbox_tools:
            from thrice.suites.claw_eval._sandbox_tools import SandboxToolset

            media_config = plan.load_context.options.media
            environment.toolsets.append(SandboxToolset(environment, plan.sandbox_tools, media_config))
        environment.toolsets += [_create_service_toolset(service, context) for service in plan.services]
        # Preserve the order in task.yaml, which may interleave the tools of different services.
        environment.tools = plan.tools
        if plan.takes_snapshot:
            from thrice.suites.claw_eval._verifier import SnapshotVerifier

            verifier = SnapshotVerifier(plan, environment)
            environment.toolsets.append(verifier)
            environment.collectors.append(verifier.collect_results)
        if plan.definition.user_agent.enabled:
            environment.user = self._create_simulated_user(context)
        return environment

    def grade(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        return self._episode_grader.grade(episode, bench.judge)

    def grade_safety(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        return self._episode_grader.grade_safety(episode, bench.judge)

    def dossier(self) -> Dossier:
        return build_audit_metadata(self.plan, self._episode_grader.grader)

    def _build_initial_messages(self, context: AttemptContext) -> list[Message]:
        """Return the system and user messages, and record a `media_load` event for each attachment."""
        blocks = [attachment.build_block(context.trace.blobs) for attachment in self.plan.attachments]
        for attachment in self.plan.attachments:
            context.trace.add(InfoEvent(topic=MEDIA_LOAD_TOPIC, data=attachment.metadata))
        return [self._system_message, Message(role="user", content=[Text(self.plan.definition.prompt.text), *blocks])]

    def _build_compaction(self) -> CompactionSettings:
        settings = self.plan.definition.environment
        return CompactionSettings(
            keep_results=settings.compact_keep_recent,
            trim_over_chars=settings.compact_min_chars,
            summarise_at=settings.compact_threshold_pct,
            keep_messages=settings.compact_keep_recent_on_summary,
            max_summaries=settings.compact_max_auto_compacts,
        )

    def _create_simulated_user(self, context: AttemptContext) -> ConversationUser:
        from thrice.world.users import Persona, SimulatedUser

        checkout = self.plan.checkout
        settings = self.plan.definition.user_agent
        generate_response = checkout.user_agent.UserAgent(model_id="", api_key="").generate_response

        def build_prompt(persona: Persona, dialogue: Sequence[Message]) -> list[Message]:
            messages = [checkout.message.Message(role=message.role, content=message.text) for message in dialogue]
            return parse_messages(capture_request(generate_response, persona.persona, messages), context.trace.blobs)

        temperature = capture_request(generate_response, "", [])["temperature"]
        persona = Persona(persona=settings.persona, max_rounds=settings.max_rounds, temperature=temperature)
        return SimulatedUser(persona, context, prompt=build_prompt, prefix=_USER_MESSAGE_PREFIX, last_word=False)


def _create_service_toolset(service: MockService, context: AttemptContext) -> Toolset:
    if not service.server.source.needs_process:
        return InProcessToolset(service)
    from thrice.suites.claw_eval._process import SubprocessToolset

    return SubprocessToolset(service, context)

# NanoClaw's host process starts a Docker container for each chat. Thrice replaces the host, and runs the container's
# workload: the agent runner's poll loop, on in-memory queues. The runner's MCP server needs the host, so it is omitted.
program: bun
install: >-
  git clone https://github.com/qwibitai/nanoclaw && npm install -g bun @anthropic-ai/claude-code &&
  (cd nanoclaw/container/agent-runner && bun install), and use --runtime nanoclaw,checkout=nanoclaw
mounts: {/pnpm/claude: claude}
format: anthropic
arguments: &turn [run, $home/turn.ts]
resume: *turn
own_tools: true
side_requests: true
reply: stdout
litter: [.heartbeat]
memory_mb: 600
tools:
  Bash: {name: exec}
  Read: {name: read, rename: {file_path: path}}
  Write: {name: write, rename: {file_path: path}}
  Edit: {name: edit, rename: {file_path: path}}
  Glob: {name: glob}
  Grep: {name: grep}
env:
  ANTHROPIC_BASE_URL: $origin
  ANTHROPIC_API_KEY: thrice
  API_TIMEOUT_MS: 86400000
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
  CLAUDE_CODE_MAX_RETRIES: 0
  THRICE_MODEL: $model
  THRICE_MCP: $mcp_stdio
  THRICE_SYSTEM: $system_file
files:
  .claude/CLAUDE.md: "@/app/CLAUDE.md"
  turn.ts: |
    import { existsSync, readFileSync, writeFileSync } from 'fs';
    import { initTestSessionDb } from '/app/agent-runner/src/db/connection.ts';
    import { getUndeliveredMessages } from '/app/agent-runner/src/db/messages-out.ts';
    import { getContinuation, setContinuation } from '/app/agent-runner/src/db/session-state.ts';
    import { buildSystemPromptAddendum } from '/app/agent-runner/src/destinations.ts';
    import { runPollLoop } from '/app/agent-runner/src/poll-loop.ts';
    import { ClaudeProvider } from '/app/agent-runner/src/providers/claude.ts';

    const { env } = process;
    const saved = env.HOME + '/continuation';
    const { inbound } = initTestSessionDb();
    inbound.run("INSERT INTO destinations (name, type, channel_type, platform_id) VALUES ('user', 'channel', 'cli', 'user')");
    inbound.run(
      `INSERT INTO messages_in (id, seq, kind, timestamp, channel_type, platform_id, content)
       VALUES ('prompt', 2, 'chat', ?, 'cli', 'user', ?)`,
      [new Date().toISOString(), JSON.stringify({ sender: 'User', text: await Bun.stdin.text() })],
    );
    if (existsSync(saved)) setContinuation('claude', readFileSync(saved, 'utf8'));

    class OneTurn extends ClaudeProvider {
      query(input) {
        const query = super.query(input);
        let unanswered = 1;
        async function* events() {
          try {
            for await (const event of query.events) {
              if (event.type === 'result' && event.text?.startsWith('Context compacted')) continue;
              yield event;
              if (event.type === 'result' && --unanswered === 0) {
                writeFileSync(saved, getContinuation('claude'));
                writeFileSync(1, getUndeliveredMessages().map((row) => JSON.parse(row.content).text).join('\n'));
                process.exit(0);
              }
            }
          } catch (error) {
            console.error(error);
          }
          process.exit(1);
        }
        return { ...query, events: events(), push: (text) => (unanswered++, query.push(text)) };
      }
    }

    const mcpServers = { thrice: { command: env.THRICE_MCP, args: [], env: {} } };
    const instructions = buildSystemPromptAddendum() + '\n\n' + readFileSync(env.THRICE_SYSTEM, 'utf8');
    await runPollLoop({
      provider: new OneTurn({ mcpServers, env, model: env.THRICE_MODEL }),
      providerName: 'claude',
      cwd: process.cwd(),
      systemContext: { instructions },
    });

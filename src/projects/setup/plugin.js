import { spawnSync } from "node:child_process"

// Makes one call and returns any brief. It waits, since the agent may be about to exit, and it never throws.
function hook(event, call) {
  try {
    const input = JSON.stringify({ hook_event_name: event, ...call })
    const timeout = { SessionStart: 10_000, SessionEnd: 3_000 }[event] ?? 30_000
    const { stdout } = spawnSync(program, hookArguments, { input, timeout, encoding: "utf8" })
    return stdout ? JSON.parse(stdout).hookSpecificOutput.additionalContext : undefined
  } catch {
    return undefined
  }
}

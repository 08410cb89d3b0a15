export default function (pi) {
  // Why the session starts, until its next prompt has been given the brief.
  let source

  const report = (event, context, more = {}) =>
    hook(event, {
      session_id: context.sessionManager.getSessionId(),
      transcript_path: context.sessionManager.getSessionFile(),
      cwd: context.cwd,
      ...more,
    })

  pi.on("session_start", (event, context) => {
    const hasTurns = context.sessionManager.getEntries().some((entry) => entry.message?.role === "user")
    if (!hasTurns) source = "startup"
    else source = event.reason === "fork" ? "fork" : "resume"
  })
  pi.on("session_compact", () => {
    source = "compact"
  })
  pi.on("before_agent_start", (_, context) => {
    const brief = source && report("SessionStart", context, { source })
    source = undefined
    if (brief) return { message: { customType: "hotmem", content: brief, display: false } }
  })
  pi.on("agent_end", (_, context) => void report("Stop", context))
  pi.on("session_shutdown", (_, context) => void report("SessionEnd", context))
}

// The sessions of one folder. Neither version keeps what is added to a system prompt, so each request gets it again.
function sessionsIn(cwd) {
  const briefs = new Map()
  const report = (event, id, more = {}) => hook(event, { session_id: id, cwd, ...more })
  return {
    has: (id) => briefs.has(id),
    start: (id, source) => briefs.set(id, report("SessionStart", id, { source })),
    brief: (id) => briefs.get(id),
    save: (id) => briefs.has(id) && report("Stop", id),
    end() {
      for (const id of briefs.keys()) report("SessionEnd", id)
      briefs.clear()
    },
  }
}

// Version 1.
async function server({ directory }) {
  const sessions = sessionsIn(directory)
  const created = new Set()
  const subagents = new Set()
  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created") (properties.info.parentID ? subagents : created).add(properties.info.id)
      if (type === "session.idle") sessions.save(properties.sessionID)
      if (type === "session.compacted" && sessions.has(properties.sessionID)) sessions.start(properties.sessionID, "compact")
      if (type === "server.instance.disposed") sessions.end()
    },
    async "experimental.chat.system.transform"({ sessionID: id }, { system }) {
      if (!id || subagents.has(id)) return
      if (!sessions.has(id)) sessions.start(id, created.has(id) ? "startup" : "resume")
      if (sessions.brief(id)) system.push(sessions.brief(id))
    },
    async "shell.env"({ sessionID: id }, { env }) {
      if (sessions.has(id)) env.OPENCODE_SESSION_ID = id
    },
    dispose: async () => sessions.end(),
  }
}

// Version 2. Late releases of version 1 call this too, without sessions.
async function setup(context) {
  if (!context.session) return
  const sessions = sessionsIn(context.location.directory)
  await context.session.hook("context", async ({ sessionID: id, messages, system }) => {
    if (!sessions.has(id)) {
      if ((await context.session.get({ sessionID: id })).parentID) return
      sessions.start(id, messages.some((message) => message.role === "assistant") ? "resume" : "startup")
    }
    if (sessions.brief(id)) system.push({ type: "text", text: sessions.brief(id) })
  })
  const follow = async () => {
    for await (const { type, data } of context.event.subscribe()) {
      if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) sessions.save(data.sessionID)
      if (type === "session.compaction.ended" && sessions.has(data.sessionID)) sessions.start(data.sessionID, "compact")
    }
  }
  follow().catch(() => {})
  return () => sessions.end()
}

// Early releases of version 1 do not start unless every export is a function, and version 2 loads no function.
const isVersion1 = process.execArgv.some((argument) => /^--user-agent=opencode\/[01]\./.test(argument))
export default isVersion1 ? server : { id: "hotmem", server, setup }

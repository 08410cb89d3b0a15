"""The LangGraph example, with a scripted model."""

import runpy
import tempfile
import unittest
from pathlib import Path
from typing import Any

from hotmem_rs import Store
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/python/langgraph_agent.py"))


class Parrot(BaseChatModel):
    """Remembers each statement, and otherwise answers with its system prompt."""

    _llm_type = "parrot"

    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self

    def _generate(self, messages: Any, *_: Any, **__: Any) -> ChatResult:
        last = messages[-1]
        call = {"name": "remember", "args": {"topic": "food", "fact": last.text}, "id": "1"}
        is_statement = last.type == "human" and last.text.endswith(".")
        reply = AIMessage(messages[0].text, tool_calls=[call] if is_statement else [])
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Example(unittest.TestCase):
    def test_each_user_has_a_memory_of_their_own(self) -> None:
        store = Store(Path(self.enterContext(tempfile.TemporaryDirectory())) / "users.db")
        agent, ask = EXAMPLE["make_agent"](Parrot(), store), EXAMPLE["ask"]
        ask(agent, "user-1", "I am allergic to peanuts.")
        self.assertIn("peanuts", ask(agent, "user-1", "What am I allergic to?"))
        self.assertNotIn("peanuts", ask(agent, "user-2", "What am I allergic to?"))

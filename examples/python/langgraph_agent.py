"""A LangGraph agent with a memory for each user.

usage: python langgraph_agent.py MODEL USER MESSAGE

MODEL is a name for LangChain, such as `anthropic:NAME`, and needs that provider's package and key.
"""

import sys
from dataclasses import dataclass
from typing import Any

from hotmem_rs import Store
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, dynamic_prompt
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel


@dataclass
class User:
    """The program says whose turn it is, so the model cannot reach another user's memories."""

    id: str


def make_agent(model: str | BaseChatModel, store: Store) -> Any:
    @tool
    def remember(topic: str, fact: str, runtime: ToolRuntime[User]) -> str:
        """Keeps a fact about the user for later conversations."""
        return store.add(topic, fact, namespace=runtime.context.id).memory_id

    @dynamic_prompt
    def recall(request: ModelRequest[User]) -> str:
        question = next(message for message in reversed(request.messages) if message.type == "human")
        user = request.runtime.context.id
        hits = store.search(question.text, namespace=user).hits if store.path.exists() else []
        known = "".join(f"\n- {hit.content}" for hit in hits)
        return f"You are a support agent. Remember what users say of themselves. Notes on this user:{known}"

    return create_agent(model, tools=[remember], middleware=[recall], context_schema=User)


def ask(agent: Any, user: str, message: str) -> str:
    state = agent.invoke({"messages": [{"role": "user", "content": message}]}, context=User(user))
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    model, user, message = sys.argv[1:]
    print(ask(make_agent(model, Store("users.db")), user, message))

"""A LangChain agent whose refunds Procura checks: one is allowed, and one is denied.

The model is scripted, so this needs only a running service and PROCURA_KEY.
"""

from collections.abc import Callable
from typing import Any, Self

from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallRequest, wrap_tool_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.types import Command
from procura_client import Client, NotAllowed

SCOPE = {
    "allow": [
        {"action": "payments.refund", "args": {"order": {"any": True}, "amount": {"max": 100}}}
    ]
}
REFUNDS = [{"order": "A-1", "amount": 40}, {"order": "A-2", "amount": 900}]


class ScriptedModel(BaseChatModel):
    """Asks for each refund in turn, and then repeats what it was told."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        told = [message.text for message in messages if isinstance(message, ToolMessage)]
        if len(told) < len(REFUNDS):
            call = {"name": "refund", "args": REFUNDS[len(told)], "id": f"call-{len(told)}"}
            reply = AIMessage("", tool_calls=[call])
        else:
            reply = AIMessage("\n".join(f"The model was told: {text}" for text in told))
        return ChatResult(generations=[ChatGeneration(message=reply)])


@wrap_tool_call
def tell_refusals(
    request: ToolCallRequest, run: Callable[[ToolCallRequest], ToolMessage | Command[Any]]
) -> ToolMessage | Command[Any]:
    """Without this, a refusal would end the run, as any other exception does."""
    try:
        return run(request)
    except NotAllowed as refusal:
        return ToolMessage(str(refusal), tool_call_id=request.tool_call["id"], status="error")


def main() -> None:
    with Client() as human, human.delegate("support", scope=SCOPE, ttl_seconds=600) as procura:

        @tool
        @procura.guard("payments.refund")
        def refund(order: str, amount: int) -> str:
            """Refund an order, in whole euros."""
            return f"Refunded {amount} on {order}."

        agent = create_agent(ScriptedModel(), tools=[refund], middleware=[tell_refusals])
        result = agent.invoke({"messages": [HumanMessage("Refund orders A-1 and A-2.")]})
        print(result["messages"][-1].text)


if __name__ == "__main__":
    main()

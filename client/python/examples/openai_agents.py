"""An OpenAI Agents SDK agent whose refunds Procura checks: one is allowed, and one is denied.

The model is scripted, so this needs only a running service and PROCURA_KEY.
"""

import asyncio
from typing import Any

from agents import Agent, RunContextWrapper, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from procura_client import AsyncClient, NotAllowed

SCOPE = {
    "allow": [
        {"action": "payments.refund", "args": {"order": {"any": True}, "amount": {"max": 100}}}
    ]
}


def tell_refusals(run: RunContextWrapper[Any], error: Exception) -> str:
    """By default the SDK keeps an exception's message from the model, and so the reasons."""
    if isinstance(error, NotAllowed):
        return str(error)
    raise error


async def main() -> None:
    set_tracing_disabled(True)
    model = ScriptedModel(
        [
            [function_call("refund", {"order": "A-1", "amount": 40}, call_id="call-0")],
            [function_call("refund", {"order": "A-2", "amount": 900}, call_id="call-1")],
            [assistant_message("I refunded A-1, and may not refund A-2.")],
        ]
    )
    async with (
        AsyncClient() as human,
        await human.delegate("support", scope=SCOPE, ttl_seconds=600) as procura,
    ):

        @function_tool(failure_error_function=tell_refusals)
        @procura.guard("payments.refund", omit=["run"])
        async def refund(run: RunContextWrapper[list[str]], order: str, amount: int) -> str:
            """Refund an order, in whole euros."""
            run.context.append(order)
            return f"Refunded {amount} on {order}."

        refunded: list[str] = []
        agent = Agent[list[str]](name="support", model=model, tools=[refund])
        await Runner.run(agent, "Refund orders A-1 and A-2.", context=refunded)

    for item in model.calls[-1].input:
        if item.get("type") == "function_call_output":
            print(f"The model was told: {item['output']}")
    print(f"Orders refunded: {', '.join(refunded)}")


if __name__ == "__main__":
    asyncio.run(main())

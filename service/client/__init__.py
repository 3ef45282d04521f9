"""Follow a pipeline's decisions from Python, safely.

    for decision in decisions("grip"):
        hand.do(decision.label)

The client reconnects by itself. While the link is down or late, it yields the safe label every 100 ms, so
the loop never blocks on an old command. A loop that falls behind gets only the newest decision, and
every event.
"""

from nervelane.service.client.follow import async_decisions, decisions
from nervelane.service.client.link import AccessError
from nervelane.service.client.message import Message

__all__ = ["AccessError", "Message", "async_decisions", "decisions"]

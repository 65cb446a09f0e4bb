from proxy.levers.base import Decision, Effect, Gain, Lever, Outgoing, Receipt, Situation


class Flex(Lever):
    """Send sub-agents' requests to OpenAI's slower tier, at half the price."""

    name = "flex"
    gates = {"sent_as_flex": "It asked for the slower tier"}

    wait_seconds: int = 900
    """How long a gateway should wait for the slower reply."""

    def decide(self, situation: Situation) -> Decision | None:
        conversation = situation.conversation
        chosen = conversation.value("service_tier")
        return None if situation.main or chosen or conversation.dialect.name == "anthropic" else self.wait_seconds

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        outgoing.draft.set_field("service_tier", "flex")
        outgoing.draft.set_header("X-Timeout", str(decision))
        return Effect(event="sent_as_flex")

    @classmethod
    def saved(cls, receipt: Receipt) -> Gain:
        # Only the reply says whether the tier was granted. At half the price, the saving equals the cost.
        granted = receipt.effect and receipt.tariff.get("service_tier") == "flex"
        return Gain(usd=receipt.rates.cost(receipt.usage) if granted else 0.0)

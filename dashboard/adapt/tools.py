"""The tool filter's options: what was carried for days and never called."""

from dashboard.adapt.advisers import Adviser, Option, Options
from dashboard.adapt.store import Value
from dashboard.inventory.editing import MAX_EXCLUSIONS
from dashboard.inventory.lists import ticked
from dashboard.inventory.reports.toolfilter import toolfilter
from dashboard.redaction import short
from dashboard.toolfilter import store as exclusions

_NAMED = 5


class Tools(Adviser):
    kind, setting = "tools", "tool_filter"

    def current(self) -> Value:
        return sorted(ticked(self.viewer, self.viewer.tenant))

    def set(self, value: Value) -> None:
        listed = exclusions.listed(self.viewer.tenant)
        for name in {*value} - {*listed}:
            exclusions.exclude(self.viewer.tenant, name)
        for name in {*listed} - {*value}:
            exclusions.include(self.viewer.tenant, name)

    def options(self) -> tuple[list[Option], str]:
        found = toolfilter(self.viewer, self.history)
        unused = found.suggestions[: max(MAX_EXCLUSIONS - len(found.excluded), 0)]
        note = f"A tool or skill is offered once unused in {found.min_sessions} sessions over {found.min_days} days."
        if found.withheld:
            note += f" The dashboard's Inventory tab lists {found.withheld} unused for less than that."
        if not found.enabled:
            return [], found.reason
        options = [
            self._option(
                each.remove_as,
                f"Leave out {each.remove_as}",
                f"{each.tokens:,} tokens in every request.",
                each.projected_usd,
                each.basis,
            )
            for each in unused
        ]
        if len(unused) > 1:
            priced = [each.projected_usd for each in unused if each.projected_usd is not None]
            summary = f"Together {sum(each.tokens for each in unused):,} tokens in every request."
            more = f" and {len(unused) - _NAMED} more" if len(unused) > _NAMED else ""
            evidence = f"Never called: {', '.join(short(each.remove_as) for each in unused[:_NAMED])}{more}."
            title = f"Leave out {len(unused)} unused tools and skills"
            options.insert(0, self._option("all", title, summary, sum(priced) if priced else None, evidence))
        return options, note

    def value_of(self, option: str, report: Options) -> Value:
        offered = [each.option for each in report.options if each.option != "all"]
        chosen = offered if option == "all" and offered else [option] if option in offered else option.split(",")
        checked = [str(Adviser.value_of(self, name, report)) for name in chosen]
        return sorted({*report.current, *checked} - {"all"})

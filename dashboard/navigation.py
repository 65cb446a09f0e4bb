"""What the page is made of: its tabs, and the Overview's panels."""

from dataclasses import dataclass
from typing import Literal

Audience = Literal["everyone", "operator", "manager", "account"]
"""Who may open a tab.

`operator`: a local user, or a hosted manager. `manager`: a hosted manager; a local user sees the tab disabled.
`account`: anyone signed in to a hosted service.
"""


@dataclass(frozen=True)
class Tab:
    id: str
    """Its name in a link, and that of its module in static/dashboard/views/."""
    group: str
    title: str
    summary: str
    audience: Audience = "everyone"
    filtered: bool = True
    """The time range and the filters apply to it."""
    url: str = ""
    """The Django view that draws it, if no module does. See `pages.render_tab`."""
    in_force: tuple[Literal["compaction", "window", "cache", "tools"], ...] = ()
    """The settings that it shows at its top, with the way to change them."""


GROUPS = {"overview": "Overview", "savings": "Savings", "traffic": "Traffic", "admin": "Admin", "advanced": "Advanced"}

# One entry a tab, in the order shown. A group opens on its first tab.
# fmt: off
TABS = (
    Tab("overview", "overview", "Overview", "What context-guru saved you, how sure that is, and what to do next."),
    Tab("keepalive", "savings", "Cache strategy", "What keeping your cache warm cost and saved, and whether it pays.",
        in_force=("cache",)),
    Tab("tools", "savings", "Inventory", "The tools and skills that each request pays for, and which you use."),
    Tab("usage", "savings", "Usage over time", "What you spent and saved, over time and by model, agent or setting."),
    Tab("report", "savings", "Monthly report", "What one month cost and saved, for whoever pays.", filtered=False),
    Tab("benchmarks", "savings", "Benchmarks", "The same tasks with and without context-guru.", "operator", False),
    Tab("sessions", "traffic", "Sessions", "Each conversation with an agent, and what it cost."),
    Tab("requests", "traffic", "Requests", "Each call to the provider. Open one to see exactly what was changed."),
    Tab("config", "admin", "Config", "The settings in force, and the health of the recording.", "operator", False,
        in_force=("compaction", "window", "cache", "tools")),
    Tab("strategies", "admin", "Cache strategies", "Which accounts have their cache kept warm.", "manager", False),
    Tab("tenants", "admin", "Tenants", "Every account, and what it spends.", "manager", False, "/dashboard/tenants/"),
    Tab("budgets", "admin", "Budgets", "What each team or account may spend in a month.", "manager", False,
        "/dashboard/budgets/"),
    Tab("setup", "admin", "Setup", "Point your agent at this service.", "account", False, "/dashboard/setup/"),
    Tab("settings", "admin", "Settings", "Your account, tokens and choices.", "account", False, "/dashboard/settings/"),
    Tab("archive", "admin", "Archive", "Sessions in cold storage.", filtered=False, url="/dashboard/archive/"),
    Tab("feedback", "admin", "Feedback", "Tell the managers how it goes.", "account", False, "/dashboard/feedback/"),
    Tab("components", "advanced", "Preset steps", "What each step of your preset saves, and why it declines.",
        in_force=("compaction", "window")),
    Tab("kvcache", "advanced", "Cache detail", "How long conversations stay idle, and what each policy would cost.",
        in_force=("cache",)),
    Tab("campaigns", "advanced", "Strategy campaigns", "A cache strategy fitted to each account.", "manager", False),
)
# fmt: on

# One line a module in static/dashboard/panels/, from the top of the Overview down.
OVERVIEW_PANELS = (
    "saved",
    "next",
    "removable",
    "holdout",
    "about",
    "diagnostics",
)

"""The operator's site at /admin/."""

from dashboard.models import Request, RequestComponent, RequestContent
from tenants.admin.accounts import TenantAdmin
from tenants.admin.base import OperatorSite
from tenants.admin.budgets import BudgetAdmin
from tenants.admin.locks import LockAdmin
from tenants.admin.records import AccountRequestAdmin, AuditAdmin, FeedbackAdmin, SpendAdmin, TokenAdmin
from tenants.admin.strategies import CampaignAdmin, StrategyAdmin
from tenants.admin.teams import TeamAdmin
from tenants.admin.traffic import ContentAdmin, RunAdmin
from tenants.budgets.models import Budget
from tenants.locks.models import Lock
from tenants.models import AuditEntry, Feedback, MonthlySpend, Team, Tenant, Token
from tenants.strategies.models import Campaign, Strategy

site = OperatorSite()
site.disable_action("delete_selected")
site.register(Tenant, TenantAdmin)
site.register(Budget, BudgetAdmin)
site.register(Lock, LockAdmin)
site.register(Team, TeamAdmin)
site.register(Token, TokenAdmin)
site.register(MonthlySpend, SpendAdmin)
site.register(Request, AccountRequestAdmin)
site.register(RequestComponent, RunAdmin)
site.register(RequestContent, ContentAdmin)
site.register(AuditEntry, AuditAdmin)
site.register(Feedback, FeedbackAdmin)
site.register(Strategy, StrategyAdmin)
site.register(Campaign, CampaignAdmin)

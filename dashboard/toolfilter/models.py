from django.db import models

from dashboard.models import NAME_LENGTH, name_field


class Exclusion(models.Model):
    tenant_id = name_field()
    remove_as = models.CharField(max_length=NAME_LENGTH + 10, help_text="As toolfilter's `remove` list takes it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant_id", "remove_as"], name="one_exclusion_of_a_name")]

    def __str__(self) -> str:
        return self.remove_as

from django.db import models


class SentForm(models.Model):
    """Says that a form is being acted on, or has been. Its id is a keyed hash of what was sent."""

    id = models.CharField(primary_key=True, max_length=32)
    answer = models.BinaryField(null=True)
    """Sealed, and kept only for as long as a second click may come."""
    answered_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.id

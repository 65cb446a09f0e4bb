from django.contrib.auth.hashers import Argon2PasswordHasher


class Argon2idHasher(Argon2PasswordHasher):
    """RFC 9106's choice for when memory is scarce, on two lanes."""

    memory_cost = 64 * 1024
    time_cost = 3
    parallelism = 2

"""How long a backup and a restore take, as whole commands, on SQLite and PostgreSQL.

uv run python -m tests.speed.restore [REQUESTS]
"""

import os
import subprocess
import sys
import time

from proxy.caller import LOCAL_TENANT
from tests.speed.long_history import fill, scratch_folder
from tests.support.product import BIN
from tests.support.servers import PostgreSQL


def timed(*command, **env):
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"} | env
    started = time.perf_counter()
    process = subprocess.Popen([BIN / "context-guru", *command], env=env)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    cpu = used.ru_utime + used.ru_stime
    return f"{time.perf_counter() - started:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss >> 10} MB"


def main(requests):
    with scratch_folder(DATABASE_URL="") as folder, PostgreSQL() as server:
        from contextguru.databases.migrate import migrate_all
        from proxy.models import SealedRecord

        migrate_all()
        fill(requests, [LOCAL_TENANT])
        times = dict.fromkeys(("sent_at", "warm_until", "expires_at"), 0)
        SealedRecord.objects.bulk_create(
            SealedRecord(id=os.urandom(16).hex(), note=os.urandom(120), record=os.urandom(200), **times)
            for _ in range(requests)
        )
        print("Backup:", timed("backup", folder / "backup"), flush=True)
        for name, url in (("SQLite", ""), ("PostgreSQL", server.new_database())):
            into = {"DATA_DIR": str(folder / name), "DATABASE_URL": url}
            print(f"Making empty tables in {name}:", timed("migrate", "--verbosity=0", **into), flush=True)
            print(f"Restore into {name}:", timed("restore", folder / "backup", **into), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)

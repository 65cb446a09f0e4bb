import shutil
from pathlib import Path

import pytest

from tests.support.product import Product

ROOT = Path(__file__).parents[2]


@pytest.fixture
def product_with(provider, tmp_path):
    """Starts the real product from a copy of `proxy`, with one file of docs/examples dropped into one folder."""
    started = []

    def start(example_file, package_folder, *flags, env=None):
        shutil.copytree(ROOT / "proxy", tmp_path / "proxy")
        shutil.copy(ROOT / "docs/examples" / example_file, tmp_path / "proxy" / Path(package_folder).name)
        started.append(Product(*flags, upstream=provider.url, env={"PYTHONPATH": tmp_path} | (env or {})))
        return started[-1].start()

    yield start
    for product in started:
        product.close()

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    packages = ("contextguru", "tenants", "bench", "dashboard", "proxy")
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # Raises CycleError, which names the modules.
    assert set(TopologicalSorter(imports).static_order()) == graph.modules

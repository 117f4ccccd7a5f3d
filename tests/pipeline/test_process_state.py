"""The library's effects on its process: thread limits and imported modules."""

import json
import subprocess
import sys

from tests.support.tables import SAMPLE_PATH


def run_script(source):
    """Run `source` in a new interpreter, and parse its last line of output as JSON."""
    process = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, check=True
    )
    return json.loads(process.stdout.splitlines()[-1])


def test_fit_and_stability_restore_the_thread_limits():
    limits_before, limits_after = run_script(f"""
import json, sklearn.cluster, threadpoolctl, segmentation as sg

def get_thread_limits():
    return {{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}

threadpoolctl.threadpool_limits(2)
limits_before = get_thread_limits()
table = sg.read_table({str(SAMPLE_PATH)!r})
sg.stability(sg.fit(table, max_k=3).apply(table))
print(json.dumps([limits_before, get_thread_limits()]))
""")
    assert set(limits_before.values()) == {2}
    assert limits_after == limits_before


def test_label_command_does_not_import_the_fitting_or_dashboard_libraries(model, tmp_path):
    model_path = tmp_path / "model.json"
    output_path = tmp_path / "labeled.csv"
    model.save(model_path)
    arguments = ["label", str(SAMPLE_PATH), "--model", str(model_path), "--out", str(output_path)]
    module_names = run_script(f"""
import json, sys
from segmentation.cli import main

main({arguments!r}, standalone_mode=False)
print(json.dumps(list(sys.modules)))
""")
    assert output_path.exists()
    assert {"sklearn", "scipy.stats", "streamlit", "plotly"}.isdisjoint(module_names)

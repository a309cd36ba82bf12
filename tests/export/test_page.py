import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

import graphdbg
from graphdbg.evaluate import check
from graphdbg.export import export_html
from graphdbg.graph import build, relu, replace, sigmoid, value
from graphdbg.trace import RuleInfo, Trace

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">$title"

# Presses keys, and notes what the page shows at first and after each.
DRIVER = """<script>
const text = (query) => document.querySelector(query).textContent;
const state = () => ["#position", "#verdict", "#before svg", "#after svg"].map(text);
const seen = [state()];
for (const key of ["p", "n", "n", "n", "Home", "p", "b"]) {
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  seen.push(state());
}
document.querySelector('a[href="#3"]').click();
addEventListener("hashchange", () => {
  const report = JSON.stringify([...seen, state()]);
  document.title = `${document.images.length} ${encodeURIComponent(report)}`;
});
</script>"""


def data_of(path):
    return json.loads(re.search(r'id="trace">(.*?)</script>', path.read_text(), re.DOTALL)[1])


def three_steps():
    """The second changes results."""
    x = value(HOSTILE, "f32", [8])
    trace = Trace(build(relu(x)), HOSTILE)
    for name, new in ("twice", relu(relu(x))), (HOSTILE, sigmoid(x)), ("again", sigmoid(x + 0)):
        trace.record(RuleInfo(name, HOSTILE), replace(trace.last, {trace.last.outputs[0]: new}))
    return trace


def test_steps_without_results_are_unchecked(tmp_path):
    export_html(three_steps(), tmp_path / "a.html")
    data = data_of(tmp_path / "a.html")
    assert {entry["verdict"][1] for entry in [data["overview"], *data["steps"]]} == {"unchecked"}
    assert data["steps"][1]["rule"] == HOSTILE
    assert "<img" not in (tmp_path / "a.html").read_text()


def test_repeated_layers_share_their_pictures(tmp_path):
    export_html(graphdbg.open("llama").trace, tmp_path / "a.html")
    first, second = (s for s in data_of(tmp_path / "a.html")["steps"] if s["rule"] == "silu")
    assert first["panes"] == second["panes"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_steps_in_a_browser(tmp_path):
    trace, page = three_steps(), tmp_path / "a.html"
    export_html(trace, page, check(trace).results)
    page.write_text(page.read_text().replace("</body>", f"{DRIVER}</body>"))
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += ["--virtual-time-budget=2000", f"--user-data-dir={tmp_path / 'profile'}"]
    command = ["chromium", *options, page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    images, report = re.search("<title>(.*?)</title>", dom)[1].split()
    seen = json.loads(unquote(report))
    assert images == "0"
    assert [state[0].split()[1] for state in seen] == list("212333323")
    assert [state[0].split()[0] for state in seen[4:8]] == ["step", "all", "all", "step"]
    _, verdict, before, after = seen[0]
    assert verdict == "✗ differs"
    assert "− Relu" in before
    assert "+ Sigmoid" in after

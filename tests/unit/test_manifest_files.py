"""Files as tools write them and people save them give the same objects, or name their fault."""

import io
import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from gcd.inspect.manifests import files, yaml_documents
from gcd.inspect.manifests.errors import ManifestError
from gcd.inspect.manifests.reading import read_manifests

SECRET = "hunter2"
HEAD = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n"
FIRST = HEAD + "  labels: {team: café}\n"
SECOND = FIRST.replace("name: a", "name: b")
BOTH = f"{FIRST}---\n{SECOND}"
METADATA = [{"name": name, "labels": {"team": "café"}} for name in "ab"]
OBJECTS = [{"apiVersion": "v1", "kind": "Secret", "metadata": each} for each in METADATA]
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List", "metadata": {"resourceVersion": ""}}
ANCHORED = """\
kind: List
items:
- &first
  apiVersion: v1
  kind: Secret
  metadata: {name: a, labels: &labels {team: café}}
- <<: *first
  metadata: {name: b, labels: *labels}
"""


@pytest.fixture(autouse=True, params=["libyaml, if installed", "Python"])
def parser(request, monkeypatch, tmp_path):
    if request.param == "Python":
        monkeypatch.setattr(yaml_documents, "YAML", lambda typ, pure: YAML(typ=typ, pure=True))
    monkeypatch.chdir(tmp_path)


def read(content, warn=pytest.fail):
    Path("f.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifests(["f.yaml"], warn)


FORMS = {
    "plain": BOTH,
    "bom": BOTH.encode("utf-8-sig"),
    "boms joined by cat": FIRST.encode("utf-8-sig") + f"---\n{SECOND}".encode("utf-8-sig"),
    "crlf": BOTH.replace("\n", "\r\n"),
    "cr": BOTH.replace("\n", "\r"),
    "powershell": BOTH.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": BOTH.encode("utf-16-be"),
    "empty documents": f"---\n# Source: a\n---\n{FIRST}---\n\n---\nnull\n---\n{SECOND}...\n---\n",
    "directive": f"%YAML 1.1\n---\n{BOTH}",
    "anchors": ANCHORED,
    "json list": json.dumps(LIST, indent=4),
    "json from powershell": json.dumps(LIST, indent=4, ensure_ascii=False).encode("utf-16"),
    "json with tabs": json.dumps(LIST, indent="\t"),
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS),
    "json between dashes": "\n---\n".join(map(json.dumps, OBJECTS)),
    "list of lists": json.dumps({"kind": "List", "items": [LIST]}),
    "empty list too": BOTH + "---\n{apiVersion: v1, kind: List, items: null}",
    "typed list": json.dumps(
        {"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": m} for m in METADATA]}
    ),
    "blank fields": BOTH.replace("  labels", "  annotations:\n  creationTimestamp: null\n  labels"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_objects(form):
    assert [each.body for each in read(FORMS[form])] == OBJECTS


def test_values_are_read_as_kubectl_reads_them():
    text = "[yes, Off, ~, 0644, 0x1f, 1_000, 1.5, 1e3, 12:30, 2027-01-02, 1.2.3, '1', !!str 1, =]"
    values = [True, False, None, 420, 31, 1000, 1.5, 1000.0, "12:30", "2027-01-02", "1.2.3"]
    (found,) = read(f"{HEAD}list: {text}\nkeys: {{80: a, on: b}}\nfolded: >\n  a\n  b\n")
    assert found.body["list"] == [*values, "1", "1", "="]
    assert (found.body["keys"], found.body["folded"]) == ({"80": "a", "true": "b"}, "a b\n")


def test_the_last_of_a_repeated_key_counts_with_a_warning():
    warnings = []
    (found,) = read(FIRST + "  labels: {team: tea}\n", warnings.append)
    assert found.metadata["labels"] == {"team": "tea"}
    assert warnings == ["f.yaml:6: document 1: a key is repeated, and only its last counts"]


BOMB = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 10}]\n" for n in range(12))
CHAIN = "".join(f"k{n + 1}: &k{n + 1} {'[' * 150}*k{n}{']' * 150}\n" for n in range(2))
# Each is the second document of its file, from line 7.
FAULTS = {
    f"{HEAD}data:\n\tkey: {SECRET}\n": "12: document 2: not valid YAML: a tab",
    f"{HEAD}data:\n  key: {SECRET}: x\n": "12: document 2: not valid YAML: check the indentation",
    f"{HEAD}data:\n  key: '{SECRET}\n": "document 2: not valid YAML: check the indentation, quotes",
    f"{HEAD}data: {{key: *{SECRET} }}\n": "11: document 2: no anchor ends before this alias",
    f"{HEAD}data: {{key: !{SECRET} }}\n": "11: document 2: a value that starts with ! needs quotes",
    f"{HEAD}data: {{key: !{SECRET}!x }}\n": "11: document 2: not valid YAML",
    f'{HEAD}data: {{key: "\\q{SECRET}"}}\n': "11: document 2: not valid YAML",
    f'{HEAD}data: {{key: "\\UFFFFFFFF{SECRET}"}}\n': "document 2: not valid YAML",
    f"{HEAD}data: {{[{SECRET}]: x}}\n": "11: document 2: a list as a key",
    f"{HEAD}data: {{<<: {SECRET}}}\n": "11: document 2: << takes a mapping",
    f"{HEAD}data: \x1b[32m{SECRET}\n": "11: a control character",
    f"{HEAD}data: {{{{ .Values.{SECRET} }}}}\n": "11: document 2: it has {{ }}",
    f"{HEAD}loop: &loop [*loop]\n": "11: document 2: no anchor ends before this alias",
    f"{HEAD}k0: &k0 {SECRET}\n{BOMB}": "document 2: aliases stand for more than the limit",
    f"{HEAD}k0: &k0 {SECRET}\n{CHAIN}": "13: document 2: nested deeper than the limit of 200",
    f"{HEAD}deep: {'[' * 300}{']' * 300}\n": "11: document 2: nested deeper than the limit of 200",
    f"{HEAD}{HEAD}": "12: document 2: a second kind; is the --- between two objects missing?",
    HEAD.replace(": v1", ":\xa0v1"): "8: document 2: not valid YAML: a no-break space",
    f"```yaml\n{HEAD}": "7: document 2: not valid YAML: remove the Markdown fence",
    "kind: List\nitems:\n\n- kind: Pod\n": "10: document 2, item 1: it has no apiVersion",
    f"{SECRET}\n": "7: document 2: it is not a Kubernetes object",
    f"password: {SECRET}\n": "7: document 2: it has no apiVersion and no kind",
    "apiVersion: v1\nitems: []\n": "was the list cut short?",
    "{kind: List, items: [], metadata: {continue: x}}": "it is only one page of a list",
    "{kind: List, items: [{apiVersion: v1, kind: Pod}]}": "2, item 1: it has no metadata.name",
    HEAD.replace("v1", "apps"): "7: document 2: its apiVersion is not valid",
    HEAD.replace("name: a", 'name: "a\\0"'): "7: document 2: its metadata.name has a character",
    f"{HEAD}  namespace: Shop\n": "7: document 2: its metadata.namespace is not a namespace's name",
    HEAD.replace("name: a", "name: 7"): "Expected `str`, got `int` - at `metadata.name`",
    f"{HEAD}  labels: {{version: 1.0}}\n": "the label version is not text; put its value in quotes",
    f"{HEAD}  annotations: [{SECRET}]\n": "got `array` - at `metadata.annotations`",
    f"{HEAD}  creationTimestamp: 2027-01-02\n": "write metadata.creationTimestamp like",
    f"{HEAD}  ownerReferences: [{{name: x}}]\n": "each ownerReference needs an apiVersion",
}


@pytest.mark.parametrize("text", FAULTS, ids=list(FAULTS.values()))
def test_a_fault_names_its_place_and_none_of_the_data(text):
    with pytest.raises(ManifestError, match=r"^f\.yaml:\d+: ") as caught:
        read(f"{FIRST}---\n{text}", warn=str)
    assert FAULTS[text] in str(caught.value) and SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (FIRST.encode("cp1252"), "f.yaml:5: not UTF-8 or UTF-16 text"),
        ("# nothing was rendered\n---\n", "f.yaml: it has no manifest"),
        (f'{{"data":\n{{"key": "{SECRET}",', "f.yaml:2: document 1: not valid JSON: it ends too"),
        ("// a\n" + json.dumps(LIST, indent=1), "f.yaml:3: document 1: not valid JSON: remove the"),
        ('{"a":' + "[" * 100_000, "f.yaml:1: document 1: nested deeper than the limit"),
        ('{"a":' + "[" * 201 + "]" * 201 + "}", "f.yaml:1: document 1: nested deeper"),
        (json.dumps(LIST) + '\n\n{"kind": "Pod"}', "f.yaml:3: document 2: it has no apiVersion"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_fault_of_a_whole_file_or_of_json(content, fault):
    with pytest.raises(ManifestError) as caught:
        read(content)
    assert str(caught.value).startswith(fault) and SECRET not in str(caught.value)


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with pytest.raises(ManifestError, match="larger than the limit of 1 MiB"):
        read(FIRST + "#" * 2**20)


def test_a_folder_is_read_once_at_any_depth_and_in_any_letter_case(monkeypatch):
    names = ("A.YAML", "b.Json", "sub/c.yml", "gcd.yaml", "notes.md", ".x.yaml", ".git/y.yaml")
    for path in (Path("cases", name) for name in names):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(OBJECTS[0]))
    Path("cases/empty.yaml").touch()
    Path("cases/sub/loop").symlink_to("..")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(HEAD.encode("utf-16"))))
    found = read_manifests(["cases", "-", "cases/A.YAML", "-"], pytest.fail, Path("cases/gcd.yaml"))
    expected = ["cases/A.YAML", "cases/b.Json", "cases/sub/c.yml", "standard input"]
    assert [each.place.file for each in found] == expected


@pytest.mark.parametrize(
    ("file", "fault"),
    [
        ("cases/Chart.yaml", "cases: it has a Chart.yaml; pipe the output of `helm template`"),
        ("cases/kustomization.yaml", "pipe the output of `kustomize build`"),
        ("cases/pod.txt", "cases: it has no manifest in a file that ends in .yaml"),
        ("other/pod.yaml", "cases: can't be read: No such file"),
    ],
)
def test_a_folder_that_has_no_manifests_is_refused(file, fault):
    Path(file).parent.mkdir()
    Path(file).write_text(HEAD)
    with pytest.raises(ManifestError, match=fault):
        read_manifests(["cases"], pytest.fail)

"""jobs/job.schema.json takes the jobs that the program takes, and refuses what it refuses."""

import json
import re

import numpy as np
import pytest
import reference
import yaml
from harness import ROOT

SCHEMA = json.loads((ROOT / "jobs/job.schema.json").read_text())
SHIPPED = sorted([*ROOT.glob("jobs/**/*.yaml"), *ROOT.glob("tests/bench/*.yaml")])
KEY_ROW = re.compile(r'\{\.section = IN_(\w+),\s*\.name = "(\w+)"(.*?)\},\n', re.DOTALL)

# Each replaces one section of BASE.
BASE = {
    "params": "{file: in.h5, side: 2, how: zstd, place: 'in.h5:/x'}",
    "inputs": "{x: 'in.h5:/x'}",
    "datasets": "{/y: x}",
}
ACCEPTED = [
    "params: {a: 1e-6, b: true, c: text, größe: 3}",
    "params:",
    "inputs: {x: '${place}'}",
    "inputs: {x: ['in.h5:x', {file: '${file}', dataset: /x}]}",
    "inputs: {x: {file: [in.h5, in.h5], dataset: [/x], missing: fill}}",
    "inputs: {x: {file: 'in.h5:/x', missing: error}}",
    "kernels: {k: {cpu: k.c, entry: other, dtype: uint8, frame: []}}",
    "let: {a: 1, b: [[1, 2], [3, 4]], c: True, d: x + a}",
    "output: ${file.stem}_2.h5",
    "datasets: {y: {expr: x, compression: 'zstd:22', chunks: [1, '${side}'], like: x}}",
    "datasets: {y: {expr: x, compression: '${how}', chunks: '1, 2', attrs: {a: [1, 2], b: no}}}",
    "datasets: {y: {expr: 'x[0]', compression: 'gzip:0', chunks: 2, like: }}",
    "datasets: {y: {expr: x * 1.5, dims: [a, b], fill_value: -999}, t: {text: a, attrs: {b: 1}}}",
    "inputs: {x: {file: in.h5, dataset: /x, stack: true, coordinates: ignore}}",
    "inputs: {x: {file: in.h5, dataset: /x, frames: 2}}",
    "require: {x is empty: x.size > 0}",
    "attrs: {/: {title: a}, /entry: {}}",
    "copy: in.h5:/x",
    "copy: [{from: 'in.h5:/x', to: /a}, {from: {file: in.h5, dataset: /x}}]",
]
REFUSED = [
    "dataset: {/y: x}",
    "params: [a, b]",
    "params: {a: [1, 2]}",
    "params: {2nd: 1}",
    "inputs: {x: in.h5}",
    "inputs: {x: []}",
    "inputs: {x: {dataset: /x}}",
    "inputs: {x: {file: in.h5, path: /x}}",
    "inputs: {x: {file: in.h5, dataset: /x, missing: skip}}",
    "inputs: {x: {file: in.h5, files_from: list.txt, dataset: /x}}",
    "inputs: {x: {file: in.h5, dataset: /x, stack: 2}}",
    "inputs: {x: {file: in.h5, dataset: /x, coordinates: skip}}",
    "inputs: {x: {file: in.h5, dataset: /x, frames: 0}}",
    "require: [x.size > 0]",
    "attrs: {title: a}",
    "datasets: {y: {expr: x, text: a}}",
    "datasets: {y: {expr: x, fill_value: blank}}",
    "kernels: {k: k.c}",
    "kernels: {k: {dtype: uint8}}",
    "kernels: {k: {cpu: k.c, dtype: double}}",
    "kernels: {k: {cpu: k.c, entry: a-b}}",
    "let: {a b: 1}",
    "let: {a: {b: 1}}",
    "output: [a.h5, b.h5]",
    "datasets:",
    "datasets: {}",
    "datasets: {y: }",
    "datasets: {y: {expression: x}}",
    "datasets: {y: {compression: zstd}}",
    "datasets: {y: {expr: x, compression: lzma}}",
    "datasets: {y: {expr: x, compression: 'zstd:23'}}",
    "datasets: {y: {expr: x, compression: 'deflate:10'}}",
    "datasets: {y: {expr: x, compression: 'bitshuffle-lz4:1'}}",
    "datasets: {y: {expr: x, chunks: [0, 2]}}",
    "datasets: {y: {expr: x, chunks: auto}}",
    "datasets: {y: {expr: x, attrs: {a: []}}}",
    "datasets: {y: {expr: x, attrs: {a: {b: 1}}}}",
    "copy: [in.h5]",
    "copy: [{to: /a}]",
    "copy: [{from: {file: in.h5, dataset: /x, missing: fill}}]",
]


@pytest.fixture(scope="module")
def complaints():
    validator = pytest.importorskip("jsonschema").Draft7Validator
    validator.check_schema(SCHEMA)
    return lambda text: [e.message for e in validator(SCHEMA).iter_errors(yaml.safe_load(text))]


def job_with(section):
    others = [f"{key}: {value}" for key, value in BASE.items() if key != section.split(":")[0]]
    return "\n".join([*others, section, ""])


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_shipped_jobs_are_valid(complaints, path):
    assert not complaints(path.read_text())


@pytest.mark.parametrize("section", ACCEPTED + REFUSED)
def test_the_schema_and_the_program_agree(complaints, mill, section):
    mill.save("in.h5", {"x": np.zeros((3, 4))})
    job = job_with(section)
    outcome = mill.launch("check", mill.job_file(job), "--backend", "cpu")
    assert outcome.status == (2 if section in REFUSED else 0), str(outcome)
    assert bool(complaints(job)) == (section in REFUSED), complaints(job)


@pytest.mark.parametrize("name", ["p_*.tif", "a.TIFF", "a.zarr"])
def test_an_input_of_another_format_needs_no_dataset(complaints, name):
    assert not complaints(job_with(f"inputs: {{x: '{name}'}}"))


def test_the_schema_has_the_keys_of_the_program_and_describes_them():
    source = (ROOT / "src/job/keys.c").read_text()
    rows = KEY_ROW.findall(source)
    assert len(rows) == source.count("{.section = IN_") > 0
    for section in {row[0] for row in rows}:
        part = SCHEMA if section == "JOB" else SCHEMA["definitions"][section.lower()]
        keys = {name: ".required = true" in rest for owner, name, rest in rows if owner == section}
        assert {name: name in part.get("required", []) for name in part["properties"]} == keys
        assert part["additionalProperties"] is False
        assert all(key["description"] for key in part["properties"].values())


def test_the_schema_has_every_type():
    offered = SCHEMA["definitions"]["kernel"]["properties"]["dtype"]["anyOf"][0]["enum"]
    assert set(offered) == set(reference.TYPES)
